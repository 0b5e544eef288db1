import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export const startBrowser = () =>
  chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });

export const phone = { viewport: { width: 375, height: 700 } };

/** Opens a file. The test fails if the page asks for anything else, opens a dialog, or breaks its own policy. */
export async function open(browser: Browser, file: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ offline: true, ...options });
  const page = await context.newPage();
  const url = pathToFileURL(file.trim()).href;
  const troubles: string[] = [];
  context.on("request", (request) => {
    if (!request.url().startsWith(url) && !request.url().startsWith("data:")) troubles.push(request.url());
  });
  page.on("console", (message) => void troubles.push(message.text()));
  page.on("pageerror", (error) => void troubles.push(error.message));
  page.on("dialog", (dialog) => {
    troubles.push(dialog.message());
    void dialog.dismiss();
  });
  onTestFinished(async () => {
    await context.close();
    expect(troubles).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const section = (page: Page, title: string) =>
  page.locator("section").filter({ has: page.locator("h2", { hasText: title }) });

export const openAll = (page: Page) =>
  page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true");

export const scrollsSideways = (page: Page) => page.evaluate("document.documentElement.scrollWidth > innerWidth");

/** Presses Tab until the focus is on something with this text. */
export async function tabTo(page: Page, text: string) {
  for (let presses = 0; presses < 200; presses++) {
    await page.keyboard.press("Tab");
    const focused =
      "document.activeElement.matches('a, summary, button') ? document.activeElement.textContent : document.activeElement.type";
    if ((await page.evaluate<string | undefined>(focused))?.includes(text)) return;
  }
  throw new Error(`the keyboard does not reach ${text}`);
}
