import { expect, test } from "./support/fixtures";
import { button, cells, chart, confirm, downloaded, link, logLines, region, rows } from "./support/locators";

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

  await expect(region(page, "Verdict")).toContainText(/^Failed.*Rank default\/1 on \S+.*Restarts1/s);
  await expect(region(page, "Traceback of attempt 1")).toContainText(
    /Traceback \(most recent call last\).*ValueError: bad batch in attempt 1/s,
  );
  await expect(rows(page, "Ranks")).toHaveText([/stopped/, /failed/]);
  await expect(page.getByText("team=vision")).toBeVisible();

  await page.getByRole("combobox", { name: "Attempt" }).selectOption("attempt 0");
  await page.reload();
  await expect(region(page, "Ranks")).toContainText("ValueError: bad batch in attempt 0");
  await link(region(page, "Ranks"), "its log").click();
  await expect(logLines(page).filter({ hasText: /^ValueError/ })).toHaveText([
    "ValueError: bad batch in attempt 0",
  ]);
});

test("a stall comes with its stacks, and stays in the timeline", async ({ dashboard: page, cluster }) => {
  const gate = cluster.gate();
  const flags = ["--nproc-per-node=3", "--env=STALL_AT=150", `--env=STALL_UNTIL=${gate.file}`];
  await page.goto(`/jobs/${await cluster.train("stuck", ...flags)}`);
  await expect(region(page, "Verdict")).toContainText(/^Stalled.*default\/1.*read_batch.*Step149/);
  await expect(region(page, "Stacks").locator("summary")).toHaveText([
    /1 rank.*read_batch.*stands out/,
    /2 ranks.*waiting for others/,
  ]);
  await gate.open();
  await expect(region(page, "Verdict")).toContainText(/^Healthy.*steps\/s/);
  await expect(page.getByRole("list", { name: "Stalls" })).toContainText("read_batch");
  await expect(page.getByRole("list", { name: "Saves" })).toContainText("Step 100: durable");
  await button(page, "Read stacks").click();
  await expect(region(page, "Stacks")).toContainText("fit.py");
});

test("the rank that others wait for shows its lag", async ({ dashboard: page, cluster }) => {
  await page.goto(
    `/jobs/${await cluster.train("uneven", "--nproc-per-node=3", "--env=SLOW_RANK=2", "--env=PAUSE=0.05")}`,
  );
  await link(page, "Lag").click();
  await expect(cells(page).last()).toHaveAttribute("title", /lag ([4-9]\d|100)%/);
});

test("cancelling asks first, and works by keyboard", async ({ dashboard: page, cluster }) => {
  await page.goto(`/jobs/${await cluster.run("endless", "exec sleep 600")}`);
  const cancel = button(page, "Cancel job");
  await cancel.press("Enter");
  await expect(button(page, "Back")).toBeFocused();
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(cancel).toBeFocused();
  await expect(region(page, "Verdict")).toHaveText(/^Running.*1 rank on 1 node/);

  await page.keyboard.press("Enter");
  await expect(button(page, "Back")).toBeFocused();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(region(page, "Verdict")).toHaveText(/^Cancelled.*by/);
  await expect(cancel).toHaveCount(0);
});

test("a job saves, stops and resumes", async ({ dashboard: page, cluster }) => {
  const id = await cluster.train("saver", "--env=SAVE_EVERY=0");
  await page.goto(`/jobs/${id}`);
  await button(page, "Save now").click();
  await expect(region(page, "Verdict")).toContainText(/Last checkpointStep \d+/);
  await confirm(page, "Save and stop");
  await expect(region(page, "Verdict")).toContainText(/^Stopped/);
  const { step } = (await cluster.job(id)).latest_checkpoint ?? { step: 0 };
  await confirm(page, "Resume");
  await expect(link(page, id)).toBeVisible();
  await expect(chart(page, "loss")).toHaveAccessibleName(
    new RegExp(`over steps ${(step + 1).toLocaleString("en")} to`),
  );
});

test("checkpoints are pinned, deleted and loaded", async ({ dashboard: page, cluster, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const id = await cluster.train("kept", "--nnodes=2", "--env=STEPS=20", "--env=SAVE_EVERY=10");
  await cluster.rankyard("wait", id);
  await page.goto(`/jobs/${id}/checkpoints`);
  await expect(rows(page, "Checkpoints")).toHaveText([/^20durable.*ms.*On a shared disk/, /^10durable/]);
  const [newer, older] = [rows(page, "Checkpoints").first(), rows(page, "Checkpoints").last()];
  await button(newer, "Pin").click();
  await expect(newer).toContainText("pinned");
  await expect(button(newer, "Delete")).toHaveCount(0);
  await confirm(older, "Delete");
  await expect(rows(page, "Checkpoints")).toHaveCount(1);

  await button(newer, "Copy export").click();
  await expect(button(newer, "Copied")).toBeVisible();
  const [, ...copied] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
  await cluster.rankyard(...copied);
});

test("a job's files are browsed and downloaded", async ({ dashboard: page, cluster }) => {
  const script = `mkdir -p out/deep; echo $RANKYARD_NODE > 'out/who & why.html'; seq 1000 > out/deep/numbers`;
  const id = await cluster.run("writer", script, "--ship", "--nnodes=2");
  await cluster.rankyard("wait", id);
  await page.goto(`/jobs/${id}/files`);
  await expect(rows(page, "Files")).toHaveText([/^out\/3.8 KiB2 files/]);
  await link(page, "out/").click();
  await page.getByRole("combobox", { name: "Node" }).selectOption("local-1");
  await page.reload();
  expect(await downloaded(link(page, "who & why.html"))).toBe("local-1\n");
});

test("markup in a name, a log, a metric and a failure stays text", async ({ dashboard: page, cluster }) => {
  const markup = "<img src=x onerror=alert(1)><u>hi</u>";
  const log = `python -c "import rankyard as ry, sys; ry.log(1, **{sys.argv[1]: 1})" '${markup}'`;
  await cluster.run(markup, `${log}; echo '${markup}' >&2; exit 1`);
  await page.goto("/jobs");
  await link(page, markup).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await expect(region(page, "Traceback of attempt 0")).toHaveText(markup);
  await expect(chart(page, markup)).toBeVisible();
  await expect(page.locator("main img, main u")).toHaveCount(0);
  await link(page, "Logs").click();
  await expect(logLines(page)).toHaveText([markup]);
});

test("an unknown job says so", async ({ dashboard: page }) => {
  await page.goto("/jobs/nothing");
  await expect(page.getByRole("heading", { name: "No such job" })).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a job that keeps failing is not called healthy", async ({ dashboard: page, cluster }) => {
  const script =
    '[ $RANKYARD_ATTEMPT = 3 ] && exec sleep 600; echo "out of memory" >&2; exit 1$RANKYARD_ATTEMPT';
  await cluster.run("looper", script, "--max-restarts=9");
  await page.goto("/");
  await expect(region(page, "Needs attention")).toContainText(/restartinglooper.*code 12/);
  await link(region(page, "Running"), "looper").click();
  await expect(region(page, "Verdict")).toContainText(/^Failing again and again/);
  await expect(button(page, "Save now")).toHaveCount(0);
});

test("a preempted job says so", async ({ dashboard: page, cluster }) => {
  const whole = ["--nnodes=2", "--nproc-per-node=4"];
  await page.goto(`/jobs/${await cluster.run("humble", "exec sleep 600", "--restartable", ...whole)}`);
  await expect(region(page, "Verdict")).toContainText(/^Running/);
  const urgent = await cluster.run("urgent", "exec sleep 600", "--priority=5", ...whole);
  await expect(region(page, "Verdict")).toContainText(new RegExp(`^Queued again.*${urgent}`));
});

test("of two roles' checkpoints of one step, each can be exported", async ({ dashboard: page, cluster }) => {
  const id = await cluster.submit("-f", "pair.yaml");
  await cluster.rankyard("wait", id);
  await page.goto(`/jobs/${id}/checkpoints`);
  await expect(rows(page, "Checkpoints")).toHaveCount(2);
  const command = await button(rows(page, "Checkpoints").last(), "Copy export").getAttribute("title");
  await cluster.rankyard(...(command ?? "").split(" ").slice(1));
});
