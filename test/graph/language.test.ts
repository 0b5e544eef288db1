import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

describe.concurrent("the language", () => {
  test("for takes lists, globs, records and values, and names select instances that agree", async () => {
    const here = project(
      `
      targets:
        report:
          for: [{ id: a, site: a }, { id: b, site: b, aliases: [c] }]
          env: { ALL: "\${{ join(suite, '+') }}" }
          run: echo report $site $ALL >>$RAN
        rows:
          run: |
            echo '[{"id":"a/x","site":"a","cc":"x"},{"id":"a/y","site":"a","cc":"y"},{"id":"b/x","site":"b","cc":"x"}]' >$VALUE
        build:
          for: \${{ rows }}
          run: echo build $id >>$RAN; echo "\\"$site$cc\\"" >$VALUE
        suite:
          for: \${{ rows }}
          env: { BUILD: "\${{ build }}" }
          run: echo "\\"<$BUILD>\\"" >$VALUE
        each:
          for: { file: "in/*.txt", version: [3.10, 7] }
          env: { STEM: "\${{ stem(file) }}" }
          run: echo $STEM $version >>$RAN`,
      { "in/one two.txt": "" },
    );
    expect(Object.keys((await here.make(["suite:a"])).states).sort()).toEqual([
      "build:a/x",
      "build:a/y",
      "rows",
      "suite:a/x",
      "suite:a/y",
    ]);
    here.ran();
    await here.make(["report:c"]);
    expect(here.ran()).toEqual(["build b/x", "report b <bx>"]);
    await here.make();
    expect(here.ran()).toEqual(["report a <ax>+<ay>"]);
    await here.make(["each"]);
    expect(here.ran()).toEqual(["one two 3.10", "one two 7"]);
    const wrong = await here.run(["make", "suite:a/z"]);
    expect([wrong.status, wrong.stderr]).toEqual([2, expect.stringContaining("Did you mean suite:a/x?")]);
  });

  test("if comes before any need, and a skipped target reads as null and skips what needs it", async () => {
    const here = project(`
      params: { on: { type: boolean } }
      targets:
        reader: { env: { X: "\${{ optional || 'none' }}", Y: "\${{ params.on && costly }}" }, run: echo $X >>$RAN }
        needer: { needs: [optional], run: echo needer >>$RAN }
        optional: { if: params.on, needs: [costly], run: echo 1 >$VALUE }
        costly: { run: echo costly >>$RAN }`);
    const off = await here.make(["reader", "needer"]);
    expect([off.status, off.states, here.ran()]).toEqual([
      0,
      { reader: "built", needer: "skipped", optional: "skipped" },
      ["none"],
    ]);
    await here.make(["reader", "needer", "--on"]);
    expect(here.ran()).toEqual(["1", "costly", "needer"]);
  });

  test("an expression contributes only what it resolves to, and scheduling stays out of the key", async () => {
    const text = (extra: string) => `
      targets:
        use: { env: { A: "\${{ probe.a }}" }, ${extra} run: echo use >>$RAN }
        probe: { always: true, run: cat probe.json >$VALUE }`;
    const here = project(text(""), { "probe.json": '{"a":1,"b":1}' });
    await here.make();
    here.write({ "probe.json": '{"a":1,"b":2}' });
    here.define(text("lock: x, timeout: 1h, retries: 3, if: true, description: new,"));
    expect((await here.make()).states).toEqual({ use: "cached", probe: "built" });
    here.write({ "probe.json": '{"a":2,"b":2}' });
    expect((await here.make()).states.use).toBe("built");
  });

  test("wants sees failures, blocks and skips, and is held back by a gate", async () => {
    const here = project(`
      targets:
        report:
          wants: [bad, behind, off]
          env: { SEEN: "\${{ toJSON(wants) }}" }
          run: echo "$SEEN" >$VALUE
        held: { wants: [gated], run: "true" }
        bad: { run: "test -e fixed || { echo 'error: no luck'; exit 7; }" }
        behind: { needs: [bad], run: "true" }
        off: { if: false, run: "true" }
        gated: { outward: deploy, run: "true" }`);
    const first = await here.make();
    expect(first.status).toBe(1);
    expect(first.targets.report!.value).toMatchObject({
      bad: {
        state: "failed",
        reason: "its script exited with status 7",
        detail: "error: no luck",
        log: first.targets.bad!.log,
      },
      behind: { state: "blocked", cause: "bad" },
      off: { state: "skipped" },
    });
    expect(first.stderr).toContain("error: no luck");
    here.write({ fixed: "" });
    expect((await here.make()).targets.report!.value.bad.state).toBe("built");
    expect((await here.make()).states.report).toBe("cached");
    expect((await here.make(["held"])).states).toEqual({ held: "blocked", gated: "withheld" });
  });

  test("recalls builds nothing, and sees the latest result for the subject", async () => {
    const here = project(`
      params: { pr: { subject: true }, n: { default: 1 } }
      targets:
        show: { recalls: [made], env: { SEEN: "\${{ toJSON(recalls.made.*.value) }}" }, run: echo "$SEEN" >$VALUE }
        made: { env: { N: "\${{ params.n }}" }, run: sleep 0.1; echo $N >$VALUE }`);
    const shown = async (...args: string[]) => (await here.make(["show", ...args])).targets.show!.value;
    expect(await shown("--pr", "1")).toEqual([]);
    expect(await shown("made")).toEqual([1]);
    await here.make(["made", "--n", "2"]);
    expect([await shown(), await shown("--pr", "2")]).toEqual([[2], []]);
  });

  test("a gate opens only by its flag, and an action that is done needs none", async () => {
    const here = project(`
      targets:
        deploy: { needs: [app], outward: deploy, run: echo deploy >>$RAN }
        app: { run: echo app >>$RAN }`);
    const held = await here.make([], { deploy: "1", DEPLOY: "1" });
    expect([held.status, held.next, here.ran()]).toEqual([3, "omega-pipeline make --deploy", ["app"]]);
    expect(held.stderr).toContain("echo deploy");
    expect([(await here.make(["--deploy"])).status, here.ran()]).toEqual([0, ["deploy"]]);
    expect([(await here.make()).status, here.ran()]).toEqual([0, []]);
    expect([(await here.make(["--rerun", "deploy"])).next, here.ran()]).toEqual([
      "omega-pipeline make --rerun deploy --deploy",
      [],
    ]);
  });

  test.each(["", "on: here,", "job: true,"])(
    "a script with %j sees only what is declared, and secrets are not kept",
    async (place) => {
      const here = project(`
      hosts: { here: {} }
      targets:
        a: { ${place} env: { TEXT: "\${{ env.GIVEN }}" }, pass-env: [TOKEN], run: 'echo "[$TEXT][$HIDDEN][$TOKEN]" >>$RAN; echo "sent $TOKEN"; sleep 600 &' }`);
      const text = "$(touch pwned) `id` 'q' \\n";
      const env = { GIVEN: text, HIDDEN: "hidden", TOKEN: "s3cr3t*[token" };
      const first = await here.make(["--submit"], env);
      expect(here.ran()).toEqual([`[${text}][][s3cr3t*[token]`]);
      expect((await here.run(["log", "a"], env)).stdout).toBe("sent ***\n");
      const { execFileSync } = await import("node:child_process");
      expect(execFileSync("sh", ["-c", "grep -rl s3cr3t . || true"], { cwd: here.dir, encoding: "utf8" })).toBe("");
      expect(first.text).not.toContain("s3cr3t");
      expect((await here.make([], { ...env, TOKEN: "other" })).states.a).toBe("cached");
    },
  );

  test("pass-env takes a family of variables, and masks those that sound secret", async () => {
    const here = project(`targets: { a: { pass-env: ["MPI_*"], run: 'echo "$MPI_MODE $MPI_TOKEN $OTHER"' } }`);
    expect((await here.run(["make"], { MPI_MODE: "vader", MPI_TOKEN: "s3cr3t", OTHER: "x" })).stdout).toBe(
      "vader *** \n",
    );
  });

  test("nothing leaks from one script to the next", async () => {
    const here = project(`
      targets:
        second: { needs: [first], run: 'echo "$X $Y $PWD $(umask) $(type -t f || true)" >>$RAN' }
        first: { env: { Y: y }, run: "echo \\" $PWD $(umask) \\" >seen; export X=1; f() { :; }; umask 077; cd /; trap : EXIT; set +e" }`);
    await here.make(["-j", "1"]);
    expect(here.ran()).toEqual([` ${here.read("seen").trimEnd()} `]);
  });

  test.each([
    ["inputs: [gen/a.txt]", "gen"],
    ["inputs: ['*/*.txt']", "gen/a.txt"],
    ["inputs: [gen], on: here", "gen/a.txt"],
  ])("with %s, the target that declares %s is built first", async (inputs, output) => {
    const here = project(`
      hosts: { here: {} }
      targets:
        use: { ${inputs}, outputs: [b.txt], run: cp gen/a.txt b.txt }
        gen: { outputs: [${output}], run: "mkdir -p gen; echo a >gen/a.txt" }`);
    expect([(await here.make()).status, here.read("b.txt")]).toEqual([0, "a\n"]);
  });

  test("a lock and -j bound what runs at once, and a timeout ends a script", async () => {
    const here = project(`
      targets:
        locked: { for: [1, 2, 3], lock: one, run: "mkdir held; sleep 0.05; rmdir held" }
        free: { for: [1, 2, 3], run: "mkdir slot; sleep 0.05; rmdir slot" }
        meet: { for: [1, 2, 3], timeout: 30s, run: "touch m$item; until [ -e m1 -a -e m2 -a -e m3 ]; do sleep 0.01; done" }
        stuck: { timeout: 0.1s, run: sleep 600 }`);
    expect((await here.make(["locked", "meet", "-j", "6"])).status).toBe(0);
    expect((await here.make(["free", "-j", "1"])).status).toBe(0);
    expect((await here.make(["stuck"])).targets.stuck!.reason).toBe("it ran past its timeout of 0.1s");
  });

  test("cores take several slots, a parameter may come from a variable, and an input may be optional", async () => {
    const here = project(`
      params: { cases: { type: list, env: CASES, default: [none] } }
      targets:
        wide: { for: "\${{ params.cases }}", cores: 2, inputs: ["?extra"], run: "mkdir busy; sleep 0.1; rmdir busy; echo $item >>$RAN" }`);
    expect([(await here.make(["-j", "3"], { CASES: "a b" })).status, here.ran()]).toEqual([0, ["a", "b"]]);
    here.write({ extra: "" });
    expect([(await here.make(["-j", "1", "--cases", "a"], { CASES: "b" })).status, here.ran()]).toEqual([0, ["a"]]);
  });

  test("remembered parameters belong to their subject, which a gate needs spelled out once there are two", async () => {
    const here = project(`
      params:
        pr: { type: number, subject: true }
        note: { remember: true }
        where: { type: map, remember: true }
        once: { default: plain }
      targets:
        show: { always: true, env: { P: "\${{ toJSON(params) }}" }, run: echo "$P" >$VALUE }
        send: { outward: send, run: echo send >>$RAN }`);
    const shown = async (...args: string[]) => (await here.make(args)).targets.show!.value;
    await shown("--pr", "1", "--note", "- first; -f x", "--where", "a=1", "--where", "b=2", "--once", "x");
    expect(await shown("--where", "a=")).toEqual({ pr: 1, note: "- first; -f x", where: { b: "2" }, once: "plain" });
    expect(await shown("--pr", "2")).toEqual({ pr: 2, note: null, where: {}, once: "plain" });
    const vague = await here.run(["make", "send", "--send"]);
    expect([vague.status, vague.stderr, here.ran()]).toEqual([2, expect.stringContaining("add --pr 2"), []]);
    expect((await here.run(["make", "--pr", "1"])).stderr).toContain("--note '- first; -f x' (remembered)");
    expect((await shown("--note", "")).note).toBe(null);
    expect([(await here.make(["send", "--send", "--pr", "1"])).status, here.ran()]).toEqual([0, ["send"]]);
  });

  test("a pipeline saved with CRLF and a byte-order mark has the same keys", async () => {
    const here = project("targets:\n  a:\n    run: |\n      true\n      true");
    await here.make();
    here.write({ "pipeline.yaml": `\uFEFF${here.read("pipeline.yaml").replaceAll("\n", "\r\n")}` });
    expect((await here.make()).states.a).toBe("cached");
  });

  test("list, graph and log show the pipeline", async () => {
    const here = project(`
      targets:
        app: { description: The program, needs: [obj], run: echo linking }
        obj: { for: [a, b], run: echo compiling $item }`);
    await here.make(["obj:a"]);
    expect((await here.run(["list"])).stdout).toBe("app  The program\nobj\n  obj:a\n  obj:b\n");
    expect((await here.run(["graph"])).stdout).toBe("app [pending]\n├─ obj:a [cached]\n└─ obj:b [pending]\n");
    expect((await here.run(["graph", "--format", "dot"])).stdout).toContain('"obj:a" -> "app"');
    expect((await here.run(["graph", "--format", "mermaid"])).stdout).toContain('n1["obj:a (cached)"]');
    expect((await here.run(["log", "obj:a"])).stdout).toBe("compiling a\n");
    expect((await here.run(["log", "app"])).status).toBe(2);
  });
});
