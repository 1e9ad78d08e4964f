import type { Page, Request } from "@playwright/test";
import { expect, test } from "./support/fixtures";
import { chart, logLines, logStatus } from "./support/locators";

const numbersUpTo = (last: number) => Array.from({ length: last }, (_, index) => String(index + 1));

// A headless browser never hides a tab by itself.
function setHidden(page: Page, hidden: boolean) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}

test("no line is lost or doubled when the server is killed", async ({ dashboard: page, cluster }) => {
  const [outage, recovery] = [cluster.gate(), cluster.gate()];
  const script = `seq 50; ${outage.wait}; seq 51 100; ${recovery.wait}; seq 101 150`;
  await page.goto(`/jobs/${await cluster.run("survivor", script)}/logs`);
  await expect(logLines(page)).toHaveText(numbersUpTo(50));

  cluster.killServer();
  await expect(page.getByRole("alert")).toContainText("Connection lost");
  await outage.open();
  await cluster.up();
  await expect(logLines(page)).toHaveText(numbersUpTo(100));
  await expect(page.getByRole("alert")).toHaveCount(0);

  await recovery.open();
  await expect(page).toHaveTitle(/succeeded/);
  await expect(logStatus(page)).toHaveText("End of the log");
  await expect(logLines(page)).toHaveText(numbersUpTo(150));
});

test("a hidden tab gives up its streams, and catches up when shown", async ({ dashboard: page, cluster }) => {
  const streams = new Set<Request>();
  page.on("request", (request) => /\/(events|stream)\b/.test(request.url()) && streams.add(request));
  page.on("requestfailed", (request) => streams.delete(request));

  const gate = cluster.gate();
  const id = await cluster.run("background", `seq 3; ${gate.wait}; seq 4 6`);
  await page.goto(`/jobs/${id}/logs`);
  await expect(logLines(page)).toHaveText(numbersUpTo(3));
  await expect.poll(() => streams.size).toBe(2);

  await setHidden(page, true);
  await expect.poll(() => streams.size).toBe(0);
  await gate.open();
  await cluster.rankyard("wait", id);

  await setHidden(page, false);
  await expect(page).toHaveTitle(/succeeded/);
  await expect(logLines(page)).toHaveText(numbersUpTo(6));
});

test("a chart catches up after the server's restart", async ({ dashboard: page, cluster }) => {
  const gate = cluster.gate();
  const script = `python -c "import rankyard as ry; ry.log(1, loss=2)"; ${gate.wait}; python -c "import rankyard as ry; ry.log(9, loss=1)"`;
  await page.goto(`/jobs/${await cluster.run("patient", script)}/metrics`);
  await expect(chart(page, "loss")).toHaveAccessibleName(/from 2 to 2/);
  cluster.killServer();
  await expect(page.getByRole("alert")).toContainText("Connection lost");
  await gate.open();
  await cluster.up();
  await expect(chart(page, "loss")).toHaveAccessibleName(/from 1 to 2, over steps 1 to 9/);
});

test("more windows than the browser has connections all stay live", async ({
  dashboard: page,
  cluster,
  context,
}) => {
  await context.addInitScript(() => {
    document.hasFocus = () => false;
  });
  const gate = cluster.gate();
  const id = await cluster.run("watched", `seq 2; ${gate.wait}; seq 3 4`);
  const windows = [page, ...(await Promise.all([1, 2, 3].map(() => context.newPage())))];
  for (const window of windows) {
    await window.goto(`/jobs/${id}/logs`);
    await expect(logLines(window)).toHaveText(numbersUpTo(2));
  }
  await gate.open();
  for (const window of windows) {
    await expect(logLines(window)).toHaveText(numbersUpTo(4));
    await expect(window).toHaveTitle(/succeeded/);
    await expect(window.getByRole("alert")).toHaveCount(0);
  }
});
