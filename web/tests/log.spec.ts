import { expect, test } from "./support/fixtures";
import { logLines, logStatus, region, rows } from "./support/locators";

test("lines appear while the job runs, and can be narrowed to a rank", async ({
  dashboard: page,
  cluster,
}) => {
  const gate = cluster.gate();
  const script = `echo hello $RANK; ${gate.wait}; printf '\\033[1;32mbye\\033[0m %s\\n' $RANK`;
  await page.goto(`/jobs/${await cluster.run("greeter", script, "--nnodes=2", "--nproc-per-node=2")}`);
  await expect(rows(page, "Ranks")).toHaveText(Array(4).fill(/running/));
  await expect(logLines(page)).toHaveText(Array(4).fill(/^hello \d$/));

  await page.getByRole("combobox", { name: "Rank" }).selectOption("rank 2");
  await expect(logLines(page)).toHaveText(["hello 2"]);
  await gate.open();
  await expect(logStatus(page)).toHaveText("End of the log");
  await expect(logLines(page)).toHaveText(["hello 2", "bye 2"]);
  await expect(rows(page, "Ranks")).toHaveText(Array(4).fill(/succeeded/));
  await expect(page.getByText("Older lines")).toHaveCount(0);
});

test("a progress bar is replaced by its own stream's next line", async ({ dashboard: page, cluster }) => {
  const [first, second] = [cluster.gate(), cluster.gate()];
  const script = `printf '10%%' >&2; ${first.wait}; echo aside; printf '\\r60%%' >&2; ${second.wait}; printf '\\r100%%\\n' >&2`;
  await page.goto(`/jobs/${await cluster.run("bar", script)}`);
  await expect(logLines(page)).toHaveText(["10%"]);
  await first.open();
  await expect(logLines(page)).toHaveText(["aside", "60%"]);
  await second.open();
  await expect(logLines(page)).toHaveText(["aside", "100%"]);
});

test("a flood keeps the newest lines, and leaves a reader in peace", async ({ dashboard: page, cluster }) => {
  const gate = cluster.gate();
  const id = await cluster.run("flood", `seq 200; ${gate.wait}; seq 201 9000`);
  await page.goto(`/jobs/${id}`);
  await region(page, "Log").scrollIntoViewIfNeeded();
  await expect(logLines(page).nth(199)).toBeInViewport();

  await region(page, "Lines").press("Home");
  await expect(logStatus(page)).toHaveText("Paused");
  await gate.open();
  await expect(logStatus(page)).toHaveText("End of the log");
  await expect(logLines(page).first()).toHaveText("1");
  await expect(logLines(page).first()).toBeInViewport();

  await page.getByRole("button", { name: "Jump to the newest" }).click();
  await expect(logLines(page).last()).toHaveText("9000");
  await expect(logLines(page).last()).toBeInViewport();
  await expect(logLines(page)).toHaveCount(2000);
  await expect(page.getByText(`Older lines are in rankyard logs ${id}`)).toBeVisible();
});

test("a huge line is cut short, and says so", async ({ dashboard: page, cluster }) => {
  await page.goto(`/jobs/${await cluster.run("huge", `python3 -c "print('x' * 300_000)"`)}`);
  await expect(logLines(page)).toHaveText([
    /^x{5000} … [\d,]+ more characters/,
    /^rankyard: dropped the last/,
  ]);
});
