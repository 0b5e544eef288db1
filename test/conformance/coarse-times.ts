// A disk that keeps times only to the second, as a preloaded library makes it seem. It needs a C compiler and Linux.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { until } from "../support/command.ts";
import type { Scenario } from "./scenario.ts";

// Node asks through syscall(), coreutils through statx(), and find through fstatat().
const source = `#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static long coarse(long status, struct statx *found) {
  if (status == 0) found->stx_mtime.tv_nsec = found->stx_ctime.tv_nsec = 0;
  return status;
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  long status = real(number, a, b, c, d, e, f);
  return number == SYS_statx ? coarse(status, (struct statx *)e) : status;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
  __typeof__(statx) *real = dlsym(RTLD_NEXT, "statx");
  return coarse(real(folder, path, flags, mask, found), found);
}

int fstatat(int folder, const char *path, struct stat *found, int flags) {
  __typeof__(fstatat) *real = dlsym(RTLD_NEXT, "fstatat");
  int status = real(folder, path, found, flags);
  if (status == 0) found->st_mtim.tv_nsec = found->st_ctim.tv_nsec = 0;
  return status;
}`;

export const coarseTimes: Scenario[] = [
  {
    title: "an input that is rewritten at the same size, within the second in which it was read, has changed",
    async play(p) {
      const shim = p.outside("shim", { "coarse.c": source });
      execFileSync("cc", ["-shared", "-fPIC", "-o", "coarse.so", "coarse.c", "-ldl"], { cwd: shim });
      p.env = { LD_PRELOAD: join(shim, "coarse.so") };
      // One script writes the input, and another rewrites it as soon as it has been read. A busy computer may take
      // longer than the second over that, and then the test passes without showing anything.
      p.define({
        rewrite: { needs: ["model"], always: true, run: "echo dt=2 >@/data" },
        model: { needs: ["write"], inputs: ["@/data"], outputs: ["out"], run: "cat @/data >out" },
        write: { run: `${p.hold}; echo dt=1 >@/data` },
      });
      const { ended } = await p.startUntil("write");
      await until(() => Date.now() % 1000 < 100);
      p.release();
      await ended;
      await p.make("model");
      expect([p.read("data"), p.read("@model/out")]).toEqual(["dt=2", "dt=2"]);
    },
  },
];
