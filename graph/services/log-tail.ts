// Reads the end of a log on this computer.

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { logWindow } from "../model/script.ts";
import { ifThere } from "./fs.ts";

export const tailOf = (log: string): string =>
  ifThere(() => {
    const { size } = statSync(log);
    if (size === 0) return "";
    const file = openSync(log, "r");
    try {
      const bytes = Buffer.allocUnsafe(Math.min(size, logWindow));
      return bytes.toString("utf8", 0, readSync(file, bytes, 0, bytes.length, size - bytes.length));
    } finally {
      closeSync(file);
    }
  }) ?? "";
