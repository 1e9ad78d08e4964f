import { expect, test } from "./support/fixtures";
import { button, chart, downloaded, link, region } from "./support/locators";

test("a chart marks restarts, undone steps and NaN, and is zoomed, scaled and downloaded", async ({
  dashboard: page,
  cluster,
}) => {
  const env = ["STEPS=1500", "PAUSE=0", "SAVE_EVERY=500", "FAIL_AT=800", "SPIKE_AT=1234", "NAN_AT=77"].map(
    (pair) => `--env=${pair}`,
  );
  await page.goto(
    `/jobs/${await cluster.train("bumpy", "--nproc-per-node=2", "--max-restarts=1", ...env)}/metrics`,
  );
  const loss = chart(page, "loss");
  await expect(page).toHaveTitle(/succeeded/);
  await expect(loss).toHaveAccessibleName(/to 500, over steps \d to 1,\d+; attempt 1 marked/);
  await expect(region(page, "loss").getByRole("listitem")).toHaveText(["loss", "undone by a restart"]);
  await expect(chart(page, "grad_norm")).toHaveAccessibleName(/NaN or ∞ marked/);

  await loss.hover({ position: { x: 100, y: 50 } });
  await expect(region(page, "loss")).toContainText(/Step \d+loss [\d.]+/);
  await page.mouse.down();
  await loss.hover({ position: { x: 200, y: 50 } });
  await page.mouse.up();
  await expect(page).toHaveURL(/from=\d+&to=\d+/);
  await page.getByLabel("Log scale").click();
  await page.getByLabel("Smoothing").fill("0.9");
  await expect(page).toHaveURL(/smoothing=0.9/);
  await page.reload();
  await expect(page.getByLabel("Log scale")).toBeChecked();
  await expect(loss).toHaveAccessibleName(/to \d\.\d+, over steps \d+ to \d{3}$/);
  await button(region(page, "loss"), "Reset the zoom").click();
  await expect(loss).toHaveAccessibleName(/to 500,/);
  await link(page, "Time").click();
  await expect(loss).toHaveAccessibleName(/to 500, over time/);

  await page.getByRole("combobox", { name: "Rank" }).selectOption("rank 1");
  await expect(link(page, "Download loss as CSV")).toHaveAttribute("href", /rank=1/);
  expect(await downloaded(link(page, "Download loss as CSV"))).toMatch(/^loss,1234,500,\S+,1,default,1\r$/m);
});

test("smoothing changes what is drawn", async ({ dashboard: page, cluster }) => {
  const script = "import rankyard as ry; ry.log(1, loss=0); ry.log(2, loss=19)";
  await page.goto(`/jobs/${await cluster.run("two", `python -c "${script}"`)}/metrics?smoothing=0.9`);
  await expect(chart(page, "loss")).toHaveAccessibleName(/to 19/);
  const { width = 0 } = (await chart(page, "loss").boundingBox()) ?? {};
  await chart(page, "loss").hover({ position: { x: width - 30, y: 50 } });
  await expect(region(page, "loss")).toContainText("Step 2loss 10 19");
});

test("a script that logs nothing is told how, and its ranks are measured", async ({
  dashboard: page,
  cluster,
}) => {
  await page.goto(`/jobs/${await cluster.run("silent", "exec sleep 600", "--nproc-per-node=2")}/metrics`);
  await expect(page.getByText("ry.log(step")).toBeVisible();
  await expect(chart(page, "Memory")).toHaveAccessibleName(/iB, over time/);
  await expect(region(page, "Processor cores").getByRole("listitem")).toHaveText(["rank 0", "rank 1"]);
});

test("a loss that has diverged is not called healthy", async ({ dashboard: page, cluster }) => {
  const script = "import rankyard as ry, time; ry.log(1, loss=float('nan')); time.sleep(600)";
  await cluster.run("diverged", `exec python -c "${script}"`);
  await page.goto("/");
  await expect(region(page, "Needs attention")).toContainText("its loss is NaN");
  await link(region(page, "Needs attention"), "diverged").click();
  await expect(region(page, "Verdict")).toContainText(/^DivergedIts loss is NaN/);
  await expect(chart(page, "loss")).toHaveAccessibleName(/with no values.*NaN or ∞ marked/);
});
