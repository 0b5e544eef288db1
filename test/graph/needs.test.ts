import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { run } from "../support/command.ts";
import { project } from "../support/project.ts";

describe.concurrent("what a target learns of its needs", () => {
  test.for(["", "dir: work", "on: here", "job: true"])("the arrays hold any name, and any number: %s", async (mode) => {
    const up = mode.startsWith("dir") ? "../" : "";
    const odd = 'in/it\'s "a"\nb $é.txt';
    const here = project(
      `
      hosts: { here: {} }
      targets:
        all:
          ${mode}
          needs: [many]
          inputs: ["${up}z", "${up}in/*"]
          outputs: [y y, x]
          run: |
            cat "\${INPUTS[@]}" >"\${OUTPUTS[0]}"
            test -f "\${NEEDED[699]}"
            echo "\${#NEEDED[@]} $(cat 'y y')" | tee x >>$RAN
        many:
          outputs: [out]
          run: mkdir out; cd out; touch $(printf %0200d 0){1..700}`,
      { z: "z", [odd]: "odd", "in/a": "a" },
    );
    await here.make(["--submit"]);
    expect(here.ran()).toEqual(["700 zaodd"]);
  });

  test("an order enters the key only of a script that reads it", async () => {
    const text = (order: string) => `
      targets:
        all: { needs: [reads, own] }
        a: { outputs: [a], run: touch a }
        b: { outputs: [b], run: touch b }
        reads: { needs: ${order}, run: 'echo "\${NEEDED[@]}" >>$RAN' }
        own: { needs: ${order}, run: 'NEEDED=mine; echo "\${NEEDED[@]}" >>$RAN' }`;
    const here = project(text("[a, b]"));
    await here.make();
    expect(here.ran()).toEqual(["a b", "mine"]);
    here.define(text("[b, a]"));
    await here.make();
    expect(here.ran()).toEqual(["b a"]);
  });

  test("needs.NAME gives paths that the reader can open, and a move reruns nothing", async () => {
    const here = project(`
      vars: { sizes: [2, 3.10] }
      targets:
        sum:
          dir: sum
          needs: [part, mesh]
          env:
            FILE: \${{ needs.part[1].outputs[0] }}
            DIR: \${{ needs.mesh.dir }}
            N: \${{ needs.mesh.value + 1 }}
          run: echo $(cat "$FILE" "$DIR/grid") $N >>$RAN
        part: { for: "\${{ vars.sizes }}", outputs: ["p\${{ item }}"], run: echo $item >$OUTPUTS }
        mesh: { dir: mesh, outputs: [grid], run: echo grid >grid; echo 4 >$VALUE }`);
    await here.make();
    expect(here.ran()).toEqual(["3.10 grid 5"]);
    renameSync(here.dir, `${here.dir}-moved`);
    const { status } = await run(["make"], { cwd: `${here.dir}-moved` });
    renameSync(`${here.dir}-moved`, here.dir);
    expect([status, here.ran()]).toEqual([0, []]);
  });

  test("waits-for orders, outlasts a failure and stays out of the key", async () => {
    const text = (script: string) => `
      targets:
        late: { waits-for: [early], run: echo late >>$RAN }
        early: { run: "sleep 0.2; echo early >>$RAN; ${script}" }`;
    const here = project(text("false"));
    expect((await here.make()).states).toEqual({ early: "failed", late: "built" });
    expect(here.noted()).toEqual(["early", "late"]);
    here.define(text("true"));
    expect((await here.make()).states).toEqual({ early: "built", late: "cached" });
  });

  test("targets and fields may have the names of the newer words", async () => {
    const here = project(`
      params: { A: { default: a }, B: { default: b } }
      targets:
        all:
          for: [{ id: one, range: 3 }]
          env: ["\${{ pick(params, 'A', 'B') }}", { B: "\${{ vars }}\${{ needs }}\${{ range }}" }]
          run: echo $A$B >>$RAN
        vars: { run: echo 1 >$VALUE }
        needs: { run: echo 2 >$VALUE }`);
    await here.make();
    expect(here.ran()).toEqual(["a123"]);
  });
});
