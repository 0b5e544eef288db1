import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

describe.concurrent("let", () => {
  test("gives a template its parameters, and builds only what is read", async () => {
    const here = project(`
      templates:
        greeting:
          let: { who: nobody, line: "{it's} \${{ who }}-\${{ slice(who, 0, 2) }}", unread: "\${{ costly }}" }
          if: who != 'nobody'
          env: { LINE: "\${{ line }}", REST: "\${{ format('who {0}', slice(who, -1)) }}" }
          run: echo "$LINE $REST" >>$RAN
      targets:
        all: { wants: [a, b, c] }
        a: { extends: greeting, let: { who: "\${{ names.who || 'x' }}" } }
        b: { extends: greeting }
        c: { extends: greeting, for: { who: [cy] }, let: { who: "\${{ who }}!" } }
        names: { run: "echo '{\\"who\\": \\"ann\\"}' >$VALUE" }
        costly: { run: echo costly >>$RAN }`);
    await here.make();
    expect(here.ran()).toEqual(["{it's} ann-an who n", "{it's} cy!-cy who !"]);
  });

  test("refuses a list, and names that grow without bound", async () => {
    const doubling = Array.from({ length: 40 }, (_, n) => `n${n}: "\${{ n${n + 1} }}\${{ n${n + 1} }}"`).join(", ");
    const [list, huge] = await Promise.all(
      ["n0: [1]", doubling].map((names) =>
        project(`targets: { a: { let: { ${names} }, env: { A: "\${{ n0 }}" }, run: "true" } }`).run(["make"]),
      ),
    );
    expect([list?.status, list?.stderr]).toEqual([2, expect.stringContaining("let maps each name to text")]);
    expect([huge?.status, huge?.stderr]).toEqual([2, expect.stringContaining("Shorten it")]);
  });
});

describe.concurrent("shared-as", () => {
  const pipeline = `
    hosts: { here: {} }
    templates:
      mesh: { on: here, shared-as: mesh, dir: "mesh-\${{ item }}", job: true, run: 'echo "$item" >>$RAN; sleep 0.5' }
    targets:
      all: { needs: [a, b] }
      a: { extends: mesh, for: [1, 2] }
      b: { extends: mesh, for: [2, 3] }`;

  test("runs once what two targets of two commands ask for at the same time", async () => {
    const here = project(pipeline);
    const both = await Promise.all([here.make(["--submit"]), here.make(["b", "--submit"])]);
    expect(
      both.map(({ status }) => status),
      both[0].stderr + both[1].stderr,
    ).toEqual([0, 0]);
    expect(here.ran()).toEqual(["1", "2", "3"]);
  });

  test("is needed on both targets that name one dir", async () => {
    const here = project(pipeline.replace("for: [2, 3]", "for: [2, 3], shared-as: null"));
    expect((await here.run(["make"])).stderr).toContain("both write mesh-2");
  });
});

test("a parameter with apart keeps what is recalled from that of its default", async () => {
  const here = project(`
    params: { size: { apart: true, default: small } }
    targets:
      solve: { env: { SIZE: "\${{ params.size }}" }, run: 'echo "\\"$SIZE\\"" >$VALUE' }
      tell: { recalls: [solve], always: true, env: { SEEN: "\${{ recalls.solve[0].value }}" }, run: echo $SEEN >>$RAN }`);
  for (const args of [["solve"], ["solve", "--size", "large"], ["tell"], ["tell", "--size", "large"]])
    await here.make(args);
  expect(here.noted()).toEqual(["small", "large"]);
});
