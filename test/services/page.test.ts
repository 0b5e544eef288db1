// The page, as real Chromium shows it.
import { writeFileSync } from "node:fs";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { plotOf } from "../../fixtures/sandbox/polaris/plot.ts";
import { project } from "../support/project.ts";
import { sandbox } from "../support/sandbox.ts";
import { open, openAll, phone, scrollsSideways, section, startBrowser, tabTo } from "./support/browser.ts";
import { startSshd } from "./support/sshd.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await startBrowser();
});
afterAll(() => browser?.close());

const png = plotOf([1, 3, 2]);
const widths = "[...document.images].map((image) => image.naturalWidth)";

test("the keyboard reaches the graph, a log and the filter, and a phone does not scroll sideways", async () => {
  const here = project(`
    targets:
      paper: { needs: [plot, case], run: "true" }
      plot: { needs: [slow, quick], outputs: [plot.png], run: cp given.png plot.png }
      slow: { run: sleep 1 }
      quick: { run: "true" }
      case: { for: { seed: [1, 2] }, run: 'printf "%0900d\\nseed $seed diverged\\n" 0; [ $seed = 1 ]' }`);
  writeFileSync(here.path("given.png"), png);
  await here.make();
  const { stdout } = await here.run(["page"]);
  const page = await open(browser, stdout, { ...phone, colorScheme: "dark" });
  expect(await page.locator("h1").innerText()).toBe("✕1 failed, 1 blocked, 4 built");
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(18, 22, 27)");
  expect(await section(page, "Timeline").innerText()).toMatch(/Critical path: slow \(.*\) → plot \(/);
  expect(await page.locator(".chart:visible .bad text").allTextContents()).toEqual(["✕"]);
  expect(await page.evaluate(widths)).toEqual([320]);

  await tabTo(page, "1 failed, 1 built");
  await page.keyboard.press("Enter");
  await page.getByText("case:1", { exact: true }).last().waitFor();
  await tabTo(page, "failed");
  await page.keyboard.press("Enter");
  await expect
    .poll(() => page.locator("details:has(> :focus) pre").allInnerTexts())
    .toEqual([expect.stringContaining("seed 2 diverged")]);
  await tabTo(page, "search");
  await page.keyboard.type("QUICK");
  expect(await page.locator("#groups li:visible b").allInnerTexts()).toEqual(["quick"]);
  await openAll(page);
  expect(await scrollsSideways(page)).toBe(false);
});

test("names, logs and an SVG stay inert", async () => {
  const markup = `</pre></title></svg></script><img src=x onerror=alert(1)><script>alert("&amp;")</script>'"`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 50 20" onload="document.title = 'ran'">
    <script>document.title = 'ran'</script><image href="other.png"/><rect width="9" height="9"/></svg>`;
  const here = project(
    `
    targets:
      odd:
        description: ${JSON.stringify(markup)}
        for: [{ id: '<b>"&', text: ${JSON.stringify(markup)} }]
        run: printf '\\033[31m%s\\n' "$text"; exit 1
      draw: { outputs: ["*.svg"], run: 'cp given "<i>\\"&.svg"' }`,
    { given: svg },
  );
  expect((await here.make(["odd", "draw"])).states).toEqual({ 'odd:<b>"&': "failed", draw: "built" });
  const page = await open(browser, (await here.run(["page"])).stdout);
  await openAll(page);
  expect(await page.locator("pre").innerText()).toBe(markup);
  expect(await section(page, "Targets").innerText()).toContain(markup);
  expect(await page.locator(".chart:visible text").allTextContents()).toContain('odd:<b>"&');
  expect(await page.locator("img").getAttribute("alt")).toBe('<i>"&.svg');
  expect([await page.locator("script").count(), await page.evaluate(widths)]).toEqual([1, [50]]);

  const tab = await page.context().newPage();
  await tab.goto((await page.locator("img").getAttribute("src"))!);
  expect(await tab.evaluate("[document.title, document.documentElement.localName]")).toEqual(["", "svg"]);
});

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

test.for([
  { shape: "instances of one", last: "t:10000", targets: '  t: { for: { n: "${{ range(1, 10000) }}" }, run: "true" }' },
  {
    shape: "named",
    last: "t10000",
    targets: upTo(10_000)
      .map((n) => `  t${n}: { needs: [${n > 1 ? `t${n >> 1}` : ""}], run: "true" }`)
      .join("\n"),
  },
])("10,000 targets, $shape, are shown a part at a time and can be found", async ({ last, targets }) => {
  const here = project(`targets:\n${targets}`);
  const page = await open(browser, (await here.run(["page"])).stdout);
  expect(await page.locator("h1").innerText()).toContain("10,000 pending");
  expect(await page.locator(".graph a:visible").count()).toBeLessThanOrEqual(60);
  const shown = "document.querySelectorAll('#groups > details:not([hidden]) li:not([hidden])').length";
  expect(await page.evaluate(shown)).toBe(100);
  await page.locator("#groups summary").first().click();
  await page.locator("#groups button").click();
  expect(await page.evaluate(shown)).toBe(600);
  await page.locator("input").fill(last);
  expect([await page.locator("output").innerText(), await page.evaluate(shown)]).toEqual(["1 found", 1]);
});

test("logs, images and node-hours come from a host, and one that is out of reach is named", async () => {
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  const here = project(`
    hosts: { hpc: { ssh: hpc } }
    targets:
      draw: { on: hpc, job: { nodes: 2 }, outputs: [far.png], run: "sleep 1; echo ${png.toString("base64")} | base64 -d >far.png" }
      crash: { on: hpc, run: echo out of range; exit 1 }
      near: { run: "true" }`);
  const env = { PATH: sshd.env.PATH };
  expect((await here.make(["draw", "crash", "near", "--submit"], env)).states).toEqual({
    draw: "built",
    crash: "failed",
    near: "built",
  });
  const page = await open(browser, (await here.run(["page"], env)).stdout);
  expect([await page.evaluate(widths), await page.locator("pre").innerText()]).toEqual([[320], "out of range"]);
  expect(await section(page, "Node-hours").innerText()).toMatch(/draw\s+hpc\s+1\s/);

  await sshd.stop();
  const { status, stderr } = await here.run(["page"], env);
  expect([status, stderr]).toEqual([0, expect.stringContaining("lacks the times, logs and images of a host")]);
  await page.reload();
  expect(await page.locator("header").innerText()).toMatch(/2 unknown, 1 built.*hpc/s);
});

test("Omega's page has the verdict of make, and a task's cell opens its differences and plots", async () => {
  const world = await sandbox();
  const pageNow = async () => open(browser, (await world.run(["page", "--pr", "2"])).stdout, phone);
  expect(await (await pageNow()).locator("h1").innerText()).toContain("no verdict yet");
  const flags = ["--pr", "2", "--rows", "chrysalis/intel", "--coupled", "none", "--push", "--submit"];
  const { stderr } = await world.run(["make", "report", ...flags]);
  const before = world.activity("chrysalis");
  const page = await pageNow();
  expect(world.activity("chrysalis")).toEqual(before);
  expect(await page.locator("h1").innerText()).toBe(`✕${/^Omega#2 .*FAIL.*/m.exec(stderr)![0]}`);
  expect(await section(page, "Verdict").innerText()).toContain("Not tested from here: aurora/intel");
  expect((await section(page, "Tasks").locator("td a").allInnerTexts()).sort()).toEqual([
    "differs",
    "differs",
    "identical",
    "identical",
  ]);

  await tabTo(page, "differs");
  await page.keyboard.press("Enter");
  const task = page.locator("details:has(> :focus)");
  expect(await task.innerText()).toMatch(/temperature.*values differ\s+4\.\de-3.*Time: .* in the baseline/s);
  const [baseline, changed] = await task.locator("img[alt*=temperature]").all();
  expect(await baseline!.getAttribute("src")).not.toBe(await changed!.getAttribute("src"));
  expect((await baseline!.boundingBox())!.y).toBe((await changed!.boundingBox())!.y);
  await openAll(page);
  expect(await scrollsSideways(page)).toBe(false);

  world.commit("Omega", "refs/pull/2/head", { "components/omega/src/New.h": "// new\n" });
  await world.run(["make", "publish", "--pr", "2", "--rerun", "pin"]);
  const later = await pageNow();
  expect(await later.locator("h1").innerText()).toContain("no verdict yet");
  expect(await section(later, "Tasks").count()).toBe(0);
});

test("a night and a history get charts over their commits, whichever pull request was last worked on", async () => {
  const world = await sandbox();
  await world.make(["plan", "--pr", "1"]);
  const from = world.git("Omega", "rev-parse", "develop");
  await world.make(["nightly", "--submit"]);
  world.merge(201, "Freshen", { "components/omega/src/Driver.cpp": (text) => text.replace("? 34 :", "? 33 :") });
  expect((await world.make(["nightly", "--submit"])).status).toBe(1);
  await world.make(["history", "--from", from]);
  for (const [title, ...args] of [
    ["Nightly on aurora/intel", "nightly"],
    ["History on aurora/intel", "history", "--from", from],
  ]) {
    const { stdout, stderr } = await world.run(["page", ...args]);
    expect(stderr).toBe("");
    const page = await open(browser, stdout, phone);
    expect(await section(page, title!).allInnerTexts()).toEqual([
      expect.stringMatching(/#201 Freshen.*differs.*salinity/s),
    ]);
    expect(await page.locator("h1").innerText()).toContain(args[0] === "nightly" ? "1 failed" : "at 1 of 2 commits");
    expect(await section(page, title!).locator(".chart").count()).toBe(8);
    expect([await section(page, "Verdict").count(), await scrollsSideways(page)]).toEqual([0, false]);
  }
});
