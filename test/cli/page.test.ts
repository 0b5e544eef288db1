// What `page` writes, and where. test/services/page.test.ts opens it in a browser.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { plotOf } from "../../fixtures/sandbox/polaris/plot.ts";
import { project } from "../support/project.ts";

async function pageOf(here: ReturnType<typeof project>, env?: Record<string, string>) {
  const { status, stdout, stderr } = await here.run(["page"], env);
  expect(status, stderr).toBe(0);
  return readFileSync(stdout.trim(), "utf8");
}

test("it runs nothing, and replaces only an earlier page", async () => {
  const here = project("targets: { a: { run: echo a >>$RAN } }", { "mine.html": "<!doctype html>mine" });
  mkdirSync(here.path("folder"));
  symlinkSync("mine.html", here.path("link.html"));
  symlinkSync("nowhere", here.path("dangling.html"));
  for (const out of ["mine.html", "link.html", "dangling.html", "folder", "mine.html/below"]) {
    const { status, stderr } = await here.run(["page", "--out", out]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("Name another file with --out")]);
  }
  expect([here.read("mine.html"), here.has("nowhere")]).toEqual(["<!doctype html>mine", false]);
  await here.run(["page", "--out", "new/page.html"]);
  expect([here.read("new/page.html"), here.ran()]).toEqual([expect.stringContaining("a: pending"), []]);
  await here.make();
  await here.run(["page", "--out", "new/page.html"]);
  expect(here.read("new/page.html")).toContain("a: built");
});

test("a failure is shown with the end of its log, until its cause changes", async () => {
  const here = project("targets: { a: { inputs: [in], run: seq 100000; exit 3 } }", { in: "1" });
  await here.make();
  expect(await pageOf(here)).toMatch(/a: failed.*status 3.*<pre[^>]*>99961\n.*\n100000<\/pre>/s);
  here.write({ in: "22" });
  expect(await pageOf(here)).toContain("a: pending");
});

test("a target whose temporary outputs have gone is still built", async () => {
  const here = project(`
    targets:
      b: { needs: [a], run: cat a.png }
      a: { outputs: [a.png], temporary: true, run: echo a >a.png }`);
  await here.make();
  expect([here.has("a.png"), await pageOf(here)]).toEqual([false, expect.stringContaining("</i>2 built")]);
});

test("images are bounded, and each that is left out is accounted for", async () => {
  const here = project(`
    targets:
      odd:
        outputs: [big.png, text.png, link.png]
        run: head -c 2000001 /dev/zero >big.png; echo words >text.png; ln -s given link.png
      many: { outputs: [many], run: "mkdir -p many; for n in {1..50}; do cp given many/$n.png; done" }`);
  writeFileSync(here.path("given"), plotOf([1, 2]));
  await here.make(["odd", "many"]);
  const page = await pageOf(here);
  expect(page.match(/<img /g)).toHaveLength(48);
  for (const words of ["Left out: 2 images", "over 2 MB: big.png", "not an image: text.png"])
    expect(page).toContain(words);
});

test("secrets stay out, also of another target's log and of images", async () => {
  const here = project(`
    targets:
      leak: { needs: [draw], run: 'cat a.svg; echo "cloning https://me:hunter22@example.org/x"; exit 1' }
      draw: { pass-env: [API_TOKEN], outputs: [a.svg], run: 'echo "<svg ><!-- $API_TOKEN --></svg>" >a.svg' }`);
  const env = { API_TOKEN: "s3cr3t-value" };
  await here.make([], env);
  const page = await pageOf(here, env);
  expect(page).toContain("since it holds a secret: a.svg");
  expect(page).not.toMatch(/s3cr3t|hunter22|<img/);
  const without = await pageOf(here);
  expect(without).toContain("unless API_TOKEN is set");
  expect(without).not.toContain("<img");
});
