// Uses the preview page as a person would. `cargo test --test browser` sets COLANDER and CHROMIUM, and runs this.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

const binary = process.env.COLANDER ?? "colander";
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  // Chromium cannot start its sandbox as root.
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

const MARKUP = "<img src=x onerror=alert(1)>";
const ORDERS = `Order ID;zip;amount;day;${MARKUP};internal
1;00501;1.234,50;03/04/2024;${MARKUP};a
2;10115;7,25;05/06/2024;;b
3;10117;0,00;07/08/2024;free;c
1;00501;1.300,00;03/04/2024;${MARKUP};d
89440000000000000011;10119;9,10;01/02/2024;long;e
`;

/**
 * Starts a preview in a folder with `files`, and opens its page.
 * @param {import("node:test").TestContext} context
 * @param {Record<string, string>} files
 * @param {string[]} words
 */
async function open(context, files, ...words) {
  const cwd = mkdtempSync(join(tmpdir(), "browser-test-"));
  Object.entries(files).forEach(([name, content]) => writeFileSync(join(cwd, name), content));
  const server = spawn(binary, ["preview", ...words], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const page = await browser.newPage();
  context.after(async () => {
    await page.close();
    server.kill();
    rmSync(cwd, { recursive: true });
  });
  const [url] = await once(createInterface(server.stdout), "line");
  /** @type {string[]} */
  const mishaps = [];
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("console", (message) => /Content.Security|Trusted/i.test(message.text()) && mishaps.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || mishaps.push(request.url()));
  await page.goto(url);
  return {
    page,
    cwd,
    mishaps,
    /** @param {string} name */
    control: (name) => page.getByLabel(name, { exact: true }),
    /** @param {string} name */
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    /** @type {(selector: string, text: string) => Promise<void>} */
    see: (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor(),
    /** @param {string} button */
    async download(button) {
      const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: button }).click()]);
      await file.saveAs(join(cwd, `saved-${file.suggestedFilename()}`));
      return readFileSync(join(cwd, `saved-${file.suggestedFilename()}`), "utf8");
    },
  };
}

test("from an upload, through edits, to a download", async (context) => {
  const { page, cwd, mishaps, control, press, see, download } = await open(context, { "orders.csv": ORDERS });
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press("Choose a file")]);
  await chooser.setFiles(join(cwd, "orders.csv"));
  await see("#output td.number", "1234.50");
  await see("#output td", "89440000000000000011");
  await see("#input td", MARKUP);

  await control("Name of Order ID").fill("id");
  await control("Keep internal").uncheck();
  await control("Type of day").selectOption("date");
  await see("#rejected", "could have its day or its month first");
  await control("Layout of day").selectOption("02/01/2006");
  await control(`Require ${MARKUP}`).check();
  await control("Keep only rows where").fill("amount > 0");
  await press("id");
  await control("Which duplicate stays").selectOption("last");
  await see("#legend", "2 written1 filtered out1 rejected1 duplicates");
  await see("#rejected td", "7,25");

  await control("Format of the result").selectOption("csv");
  await press("Download result");
  await see("#notice", "Nothing was downloaded. orders.csv:3");
  await press("Leave them out");
  const expected = `id,zip,amount,day,${MARKUP}
1,00501,1300.00,2024-04-03,${MARKUP}
89440000000000000011,10119,9.10,2024-02-01,long
`;
  assert.equal(await download("Download result"), expected);

  await download("Save job");
  const words = ["--config", "saved-job.yaml", "--to", "csv", "--loglevel", "none"];
  assert.equal(execFileSync(binary, words, { cwd, encoding: "utf8" }), expected);
  assert.equal(await page.locator("#bench img").count(), 0);
  assert.deepEqual(mishaps, []);
});

test("the form and the YAML edit one job", async (context) => {
  const job = `# Monthly
source: {file: in.csv}
mappings:
  - {source: a, target: a, transform: [trim, {default: {value: 1.10}}]}  # never empty
  - source: b
    target: b
    transform: substring
    params: {start: 0, length: 2}
sort: [{field: b, descending: true}]
`;
  const files = { "job.yaml": job, "in.csv": "a,b,c\n,123,x\n2,456,y\n" };
  const { page, mishaps, control, press, see, download } = await open(context, files, "job.yaml");
  await control("Keep a").uncheck();
  await see("#output-size", "1 field");
  await control("Keep a").check();
  await control("Keep c").check();
  await control("Type of b").selectOption("integer");
  await see("#output td.number", "45");
  await control("Format of the result").selectOption("ndjson");
  assert.equal(await download("Download result"), '{"a":"2","b":45,"c":"y"}\n{"a":1.10,"b":12,"c":"x"}\n');

  await press("YAML");
  const edited = await control("The job as YAML").inputValue();
  assert.match(edited, /^# Monthly\n[^]* {2}- source: b\n {4}target: b\n[^]*\nsort: \[\{field: b, descending: true\}\]\n$/);
  await control("The job as YAML").fill(edited.replace("source: b", "source: bb"));
  await see("#problems", "did you mean b?");
  assert.equal(await page.locator("#gutter .bad").textContent(), "5");
  await press("Undo");
  await page.locator("#problems").waitFor({ state: "hidden" });
  await control("The job as YAML").fill(`${edited}filter: c == 'x'\n`);
  await see("#legend", "1 filtered out");
  await page.reload();
  await see("#legend", "1 filtered out");
  assert.equal(await control("Keep only rows where").inputValue(), "c == 'x'");
  assert.deepEqual(mishaps, []);
});

test("mappings of one source are dropped and kept one by one", async (context) => {
  const job = "source: {file: in.csv}\nmappings: [{source: a, target: x, transform: toUpperCase}, {source: a, target: y}]";
  const { control, see, download } = await open(context, { "job.yaml": job, "in.csv": "a\nb\n" }, "job.yaml");
  await control("Keep a").first().uncheck();
  await see("#output-size", "1 field");
  await control("Keep a").first().check();
  await control("Format of the result").selectOption("csv");
  assert.equal(await download("Download result"), "x,y\nB,b\n");
});

test("a job without mappings gets them with its first edit, and no name hides a field", async (context) => {
  const files = { "job.yaml": "{}", "in.csv": "a,b,c\n1,2,3\n" };
  const { control, see, download } = await open(context, files, "job.yaml", "--input", "in.csv");
  await control("Name of c").fill("z");
  await control("Name of a").fill("c");
  await see("#notice", "“a” cannot be named “c”");
  await control("Keep b").uncheck();
  await control("Format of the result").selectOption("csv");
  assert.equal(await download("Download result"), "a,z\n1,3\n");
});
