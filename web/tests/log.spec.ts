import { expect, test } from "./support/fixtures";
import { button, downloaded, link, logLines, logStatus, region } from "./support/locators";

test("lines appear while the job runs, and can be narrowed to a rank", async ({
  dashboard: page,
  cluster,
}) => {
  const gate = cluster.gate();
  const script = `echo hello $RANK; ${gate.wait}; printf '\\033[1;32mbye\\033[0m %s\\n' $RANK`;
  await page.goto(`/jobs/${await cluster.run("greeter", script, "--nnodes=2", "--nproc-per-node=2")}/logs`);
  await expect(logLines(page)).toHaveText(Array(4).fill(/^hello \d$/));

  await page.getByRole("combobox", { name: "Rank" }).selectOption("rank 2");
  await expect(logLines(page)).toHaveText(["hello 2"]);
  await gate.open();
  await expect(logStatus(page)).toHaveText("End of the log");
  await expect(logLines(page)).toHaveText(["hello 2", "bye 2"]);
  await expect(page.getByText("bye", { exact: true })).toHaveClass("ansi-ink ansi-bold");
  await page.reload();
  await expect(logLines(page)).toHaveText(["hello 2", "bye 2"]);
});

test("a progress bar is replaced by its own stream's next line", async ({ dashboard: page, cluster }) => {
  const [first, second] = [cluster.gate(), cluster.gate()];
  const script = `printf '10%%' >&2; ${first.wait}; echo aside; printf '\\r60%%' >&2; ${second.wait}; printf '\\r100%%\\n' >&2`;
  await page.goto(`/jobs/${await cluster.run("bar", script)}/logs`);
  await expect(logLines(page)).toHaveText(["10%"]);
  await first.open();
  await expect(logLines(page)).toHaveText(["aside", "60%"]);
  await second.open();
  await expect(logLines(page)).toHaveText(["aside", "100%"]);
});

test("a flood keeps the newest lines, and leaves a reader in peace", async ({ dashboard: page, cluster }) => {
  const gate = cluster.gate();
  const id = await cluster.run("flood", `seq 200; ${gate.wait}; seq 201 9000`);
  await page.goto(`/jobs/${id}/logs`);
  await region(page, "Log").scrollIntoViewIfNeeded();
  await expect(logLines(page).nth(199)).toBeInViewport();

  await region(page, "Lines").press("Home");
  await expect(logStatus(page)).toHaveText("Paused");
  await gate.open();
  await expect(page).toHaveTitle(/succeeded/);
  await expect(logLines(page).first()).toHaveText("1");
  await expect(logLines(page).first()).toBeInViewport();

  await button(page, "Jump to the newest").click();
  await expect(logLines(page).last()).toHaveText("9000");
  await expect(logLines(page).last()).toBeInViewport();
});

test("a long log is read in both directions, with a bounded part of it in the page", async ({
  dashboard: page,
  cluster,
}) => {
  await page.goto(`/jobs/${await cluster.run("long", "seq 3000")}/logs`);
  await expect(logStatus(page)).toHaveText("End of the log");
  const numbers = async () => (await logLines(page).allTextContents()).map(Number);
  const scrollUntil = (top: number, wanted: number) =>
    expect
      .poll(
        async () => {
          await region(page, "Lines").evaluate((lines, to) => lines.scrollTo(0, to), top);
          return numbers();
        },
        { intervals: [50] },
      )
      .toContain(wanted);

  await scrollUntil(0, 1);
  expect(await numbers()).toEqual(Array.from({ length: 1000 }, (_, i) => i + 1));
  await scrollUntil(1e7, 3000);
  expect(await numbers()).toEqual(Array.from({ length: 1000 }, (_, i) => i + 2001));
  await button(page, "Jump to the start").click();
  await expect(logLines(page).first()).toHaveText("1");
  await expect(logLines(page).first()).toBeInViewport();
});

test("a search finds old lines, which open in their place and can be downloaded", async ({
  dashboard: page,
  cluster,
}) => {
  await page.goto(
    `/jobs/${await cluster.run("haystack", "seq 700; echo 'a Needle (1)'; seq 702 5000")}/logs`,
  );
  await page.getByRole("searchbox").fill("needle (");
  await expect(logLines(page)).toHaveText(["a Needle (1)"]);
  await expect(page.locator("mark")).toHaveText("Needle (");
  expect(await downloaded(link(page, "Download"))).toMatch(/^\S+Z 0 default\/0 a Needle \(1\)\n$/);

  await region(page, "Lines").getByRole("link").click();
  await expect(page).toHaveURL(/line=701/);
  await page.reload();
  for (const text of ["700", "a Needle (1)", "702"])
    await expect(page.getByText(text, { exact: true })).toBeInViewport();
});

test("a huge line is cut short, and says so", async ({ dashboard: page, cluster }) => {
  await page.goto(`/jobs/${await cluster.run("huge", `python3 -c "print('x' * 300_000)"`)}/logs`);
  await expect(logLines(page)).toHaveText([
    /^x{2000} … [\d,]+ more characters/,
    /^rankyard: dropped the last/,
  ]);
});
