import { expect, test } from "vitest";
import { parseCMakeCache, parseSourceRecord } from "../../../tasks/builds/build-files.ts";

test("a source record's log cannot set its fields", () => {
  const text = "\ufeffsource: /a b\r\nhash: abc\r\ndescribe: v1-dirty\r\nlog:\r\n  clean_build: true\r\n";
  expect(parseSourceRecord(text)).toEqual({
    source: "/a b",
    hash: "abc",
    describe: "v1-dirty",
    dirty: true,
    cleanBuild: null,
  });
});

test("the cache's build type falls back on CMake's, in any letter case", () => {
  const text = `//OMEGA_CIME_COMPILER:STRING=gnu
OMEGA_CIME_MACHINE:UNINITIALIZED=pm-gpu
OMEGA_BUILD_TYPE:STRING=
CMAKE_BUILD_TYPE:STRING=RELEASE
OmegaOceanModel_SOURCE_DIR:STATIC=/a=b/components/omega
`;
  expect(parseCMakeCache(text)).toEqual({
    machine: "pm-gpu",
    compiler: null,
    buildType: "Release",
    sourceDir: "/a=b/components/omega",
    buildDir: null,
  });
});
