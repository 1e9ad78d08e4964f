import { expect, test } from "./support/fixtures";
import { logLines, region, rows } from "./support/locators";

test("a failure names its rank and shows its traceback, attempt by attempt", async ({
  dashboard: page,
  cluster,
}) => {
  const script = `
    [ $RANK = 1 ] || exec sleep 600
    exec python3 -c "raise ValueError('bad batch in attempt $TORCHELASTIC_RESTART_COUNT')"`;
  await page.goto(
    `/jobs/${await cluster.run("crasher", script, "--nproc-per-node=2", "--max-restarts=1", "--label=team=vision")}`,
  );

  const verdict = region(page, "Verdict");
  await expect(verdict).toContainText(/failed.*after 1 restart.*Rank default\/1 on \S+/);
  await expect(region(page, "Traceback")).toContainText(
    /Traceback \(most recent call last\).*ValueError: bad batch in attempt 1/s,
  );
  await expect(rows(page, "Ranks")).toHaveText([/stopped/, /failed/]);
  await expect(page.getByText("team=vision")).toBeVisible();

  await page.getByRole("button", { name: "Attempt 0" }).click();
  await expect(region(page, "Attempts")).toContainText("ValueError: bad batch in attempt 0");

  const errors = logLines(page).filter({ hasText: /^ValueError/ });
  await expect(errors).toHaveCount(2);
  await page.getByRole("combobox", { name: "Attempt" }).selectOption("attempt 0");
  await expect(errors).toHaveText(["ValueError: bad batch in attempt 0"]);
});

test("many ranks can be narrowed to one state", async ({ dashboard: page, cluster }) => {
  await page.goto(
    `/jobs/${await cluster.run("wide", "[ $RANK = 5 ] || exec sleep 600", "--nnodes=2", "--nproc-per-node=4")}`,
  );
  await expect(rows(page, "Ranks")).toHaveCount(8);
  await page.getByRole("button", { name: "1 succeeded" }).click();
  await expect(rows(page, "Ranks")).toHaveText([/^default5/]);
});

test("cancelling asks first", async ({ dashboard: page, cluster }) => {
  await page.goto(`/jobs/${await cluster.run("endless", "exec sleep 600")}`);
  const cancel = page.getByRole("button", { name: "Cancel job" });
  await cancel.click();
  await page.getByRole("button", { name: "Keep job" }).click();
  await expect(region(page, "Verdict")).toHaveText(/^running.*1 rank on 1 node/);

  await cancel.click();
  await page.getByRole("dialog").getByRole("button", { name: "Cancel job" }).click();
  await expect(region(page, "Verdict")).toHaveText(/^cancelled.*cancelled by/);
  await expect(cancel).toHaveCount(0);
});

test("markup in a name, a log and a failure stays text", async ({ dashboard: page, cluster }) => {
  const markup = "<img src=x onerror=alert(1)><u>hi</u>";
  await cluster.run(markup, `echo '${markup}' >&2; exit 1`);
  await page.goto("/");
  await page.getByRole("link", { name: markup }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await expect(logLines(page)).toHaveText([markup]);
  await expect(region(page, "Traceback")).toHaveText(markup);
  await expect(page.locator("main img, main u")).toHaveCount(0);
});

test("an unknown job says so", async ({ dashboard: page }) => {
  await page.goto("/jobs/nothing");
  await expect(page.getByRole("heading", { name: "No such job" })).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
});
