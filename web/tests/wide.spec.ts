import { expect, test } from "./support/fixtures";
import { cells, region, rows } from "./support/locators";

test.use({ slots: 512 });

test("among 1,024 ranks, the one that failed stands out on one screen", async ({
  dashboard: page,
  cluster,
}) => {
  const gate = cluster.gate();
  const script = `[ $RANK = 700 ] || exec sleep 600; ${gate.wait}; exit 1`;
  await page.goto(`/jobs/${await cluster.run("wide", script, "--nnodes=2", "--nproc-per-node=512")}`);
  await expect(region(page, "Ranks")).toContainText("1,024 running");
  await gate.open();
  await expect(rows(page, "Ranks")).toHaveText([/^default\/700.*failed/]);
  await expect(cells(page).filter({ hasText: "×" })).toHaveAccessibleName("Rank default/700: failed");
  const grid = page.getByRole("list", { name: "Ranks by node" });
  await grid.scrollIntoViewIfNeeded();
  await expect(grid).toBeInViewport({ ratio: 0.99 });
  await cells(page).nth(3).click();
  await expect(rows(page, "Ranks").first()).toContainText("default/3");
});
