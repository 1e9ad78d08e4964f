import { join } from "node:path";
import AxeBuilder from "@axe-core/playwright";
import { expect, test } from "./support/fixtures";
import { button } from "./support/locators";

const LOOKS = [
  { name: "light", colorScheme: "light", width: 1360, height: 860 },
  { name: "dark", colorScheme: "dark", width: 1360, height: 860 },
  { name: "phone", colorScheme: "light", width: 360, height: 740 },
] as const;

// It leaves a screenshot of each in test-results/tour.
test("every page is accessible and fits, in light and dark and on a phone", async ({
  dashboard: page,
  cluster,
}, info) => {
  test.setTimeout(600_000);
  const train = (name: string, flags: string, settings: string) =>
    cluster.train(name, ...flags.split(" "), ...settings.split(" ").map((pair) => `--env=${pair}`));
  const done = await train("baseline", "--nnodes=2 --label=sweep=rate", "STEPS=700 PAUSE=0 RATE=0.002");
  const failed = await train("wider-inputs", "--nnodes=2 --nproc-per-node=2", "FAIL_AT=260 PAUSE=0");
  await expect.poll(async () => (await cluster.job(failed)).state).toBe("failed");
  const flags = "--nnodes=2 --nproc-per-node=2 --max-restarts=3 --label=sweep=rate";
  const running = await train("regression", flags, "FAIL_AT=380 SAVE_EVERY=150 PAUSE=0.05");
  const retriever = await cluster.submit("-f", "retrieve.yaml");
  const writer = await cluster.run(
    "export",
    "mkdir model; seq 99999 > model/weights; date > report.txt",
    "--ship",
  );
  const queued = await train("full-size", "--nnodes=2 --nproc-per-node=4", "STEPS=1");
  await expect
    .poll(async () => (await cluster.job(running)).attempts[1]?.step ?? 0, { timeout: 240_000 })
    .toBeGreaterThan(620);

  const pages = {
    overview: ["/", "[aria-label='Trend of loss']"],
    jobs: [`/jobs?picked=${done}`, "table"],
    form: ["/submit", "form"],
    yaml: ["/submit?as=yaml", "[aria-label='Job file']"],
    compare: [`/compare?jobs=${running},${done}`, "canvas"],
    job: [`/jobs/${running}`, "canvas"],
    stacks: [`/jobs/${running}?stacks=shown&attempt=0`, "details"],
    failed: [`/jobs/${failed}`, "canvas"],
    queued: [`/jobs/${queued}`, ".verdict"],
    empty: [`/jobs/${queued}/checkpoints`, ".empty"],
    metrics: [`/jobs/${running}/metrics`, "canvas"],
    logs: [`/jobs/${failed}/logs`, ".log-line"],
    checkpoints: [`/jobs/${running}/checkpoints`, "table"],
    files: [`/jobs/${writer}/files`, "table"],
    indexes: [`/jobs/${retriever}/indexes`, "canvas"],
    data: [`/jobs/${retriever}/data?tensor=words`, "[aria-label=Rows]"],
    nodes: ["/nodes", "table"],
    api: ["/reference?open=listJobs", ".members"],
  } as const;

  for (const [name, [url, landmark]] of Object.entries(pages)) {
    await page.goto(url);
    for (const { name: look, colorScheme, ...size } of LOOKS) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(size);
      await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
      await expect(page.locator(landmark).first()).toBeVisible();
      await expect(page.locator(".loading")).toHaveCount(0);
      await page.screenshot({
        path: join(info.project.outputDir, "tour", `${name}-${look}.png`),
        fullPage: name !== "api",
      });

      const { violations } = await new AxeBuilder({ page })
        .setLegacyMode()
        .options({ preload: false })
        .analyze();
      const found = violations.flatMap(({ id, nodes }) =>
        nodes.slice(0, 2).map(({ html }) => `${id}: ${html}`),
      );
      expect.soft(found, `${name}, ${look}`).toEqual([]);
      expect
        .soft(await page.evaluate(() => document.documentElement.scrollWidth), `${name}, ${look}`)
        .toBe(size.width);
    }
    await page.setViewportSize(LOOKS[0]);
  }
});

test("a chosen theme outlasts a reload", async ({ dashboard: page }) => {
  await page.goto("/");
  await button(page, "Use the dark theme").click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 18, 23)");
});
