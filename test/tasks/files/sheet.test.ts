import { expect, test } from "vitest";
import { readSheet } from "../../../tasks/files/sheet.ts";

const cells = (bytes: Buffer | string) => {
  const { columns, rows } = readSheet("t.csv", Buffer.from(bytes));
  return [columns, ...rows.map((row) => row.cells)];
};
const clean = 'name,n,note\né,007,"a, ""b"";"\nb,,x\n';

test.each<[string, Buffer | string]>([
  ["a BOM and CRLF", `\uFEFF${clean.replaceAll("\n", "\r\n")}`],
  ["CR", clean.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le").swap16()],
  ["a Windows code page", Buffer.from(clean, "latin1")],
  ["semicolons", 'name;n;note\né;007;"a, ""b"";"\nb;;x'],
  ["sep=", 'sep=|\nname|n|note\né|007|"a, ""b"";"\nb||x'],
  ["tabs", 'name\tn\tnote\né\t007\t"a, ""b"";"\nb\t\tx'],
  ["blank rows, columns and padding", '\n,,,\nname, n, note,\n é ,007, "a, ""b"";" ,\n,,,\n\nb,,x,\n'],
])("a sheet with %s reads the same", (_, bytes) => {
  expect(cells(bytes)).toEqual([
    ["name", "n", "note"],
    ["é", "007", 'a, "b";'],
    ["b", "", "x"],
  ]);
});

test.each([
  ["", "is empty"],
  ["a,A\n1,2", "two columns"],
  ["a,b\n1,2,3", "line 2 of t.csv has a value in column 3"],
  ["a,b\n\n1", "line 3 of t.csv has 1 of 2"],
  ['a,b\n1,"2', "not valid CSV"],
  ["PK\x03\x04\0\0", "Save the sheet as CSV"],
])("%j is refused", (text, reason) => {
  expect(() => cells(text)).toThrow(expect.objectContaining({ reason: expect.stringContaining(reason) }));
});
