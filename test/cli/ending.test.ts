// The end of `make`: what was asked for, alike things once, and a next command that gets further.
import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

const seeds = `[${Array.from({ length: 12 }, (_, index) => index + 1)}]`;

describe.concurrent("make", () => {
  test("ends with its goals, and keeps the other targets for --verbose", async () => {
    const { run } = project(`
      targets:
        app: { needs: [size], outputs: [app], run: touch app }
        size: { run: echo 42 >"$VALUE" }`);
    const said = async (...args: string[]) => (await run(["make", ...args])).text.replace(/^working .*\n/gm, "");
    expect(await said()).toBe("2 built\napp is ready: app\n");
    for (const _ of [1, 2]) expect(await said("size")).toBe("1 cached\nsize is up to date: 42\n");
    expect((await run(["make", "--rerun", "size", "--verbose"])).text).toMatch(/^built +size/m);
  });

  test("shows alike failures once, others apart, and does not propose to repeat them", async () => {
    const { run } = project(`
      targets:
        all: { needs: [case], run: "true" }
        case:
          for: { seed: ${seeds} }
          run: 'if [ $seed = 7 ]; then echo "error: no mesh"; else echo "error: seed $seed diverged"; fi; exit 1'`);
    const { text } = await run(["make"]);
    expect([text.match(/diverged/g)?.length, text.match(/^failed/gm)?.length]).toEqual([1, 1]);
    expect(text).toMatch(/Likewise 10 more.*case:7 failed.*no mesh.*all is not ready/s);
    const next = /^Next: omega-pipeline (log \S+)/m.exec(text)![1]!;
    expect((await run(next.split(" "))).stdout).toContain("error:");
    expect((await run(["make", "-v"])).text.match(/diverged/g)).toHaveLength(11);
  });

  test("proposes a repeat after a kill, and nothing after a missing input", async () => {
    const { make } = project(`
      targets:
        killed: { run: kill -9 $$ }
        lacking: { inputs: [data], run: "true" }
        misleading: { inputs: [cancelled.csv], run: "true" }`);
    expect((await make(["killed"])).next).toBe("omega-pipeline make killed");
    expect((await make(["lacking"])).next).toBeNull();
    expect((await make(["misleading"])).next).toBeNull();
  });

  test("shows alike withheld actions once, and never hides one that differs", async () => {
    const { run } = project(`
      targets:
        ship:
          for: { seed: ${seeds} }
          outward: deploy
          env: { TO: "\${{ seed == 5 && 'production' || 'staging' }}" }
          run: echo $TO`);
    const { text } = await run(["make"]);
    expect(text.match(/would do this/g)).toHaveLength(2);
    expect(text).toMatch(/staging.*Likewise 10 more.*production.*Next: omega-pipeline make --deploy\n$/s);
  });
});
