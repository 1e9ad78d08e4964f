import { expect, test } from "./support/fixtures";
import { chart, link, region, rows } from "./support/locators";

test("an index's cycle, a shuffle, a tensor and the traffic are shown", async ({
  dashboard: page,
  cluster,
}) => {
  const id = await cluster.submit("-f", "retrieve.yaml");
  await page.goto(`/jobs/${id}/indexes`);
  await expect(page.getByRole("list", { name: "Trainers" })).toContainText("Training with version 2");
  await expect(page.getByRole("list", { name: "Builders" })).toContainText("from the weights of step 25");
  await expect(chart(page, "Staleness")).toHaveAccessibleName(/from 0 to [2-4]\d,/);
  await expect(rows(page, "Versions").last()).toContainText(`${id}, attempt 0`);
  await link(page, "Summary").click();
  await expect(page.getByRole("list", { name: "Index switches" })).toContainText(
    "passages switched to version 2",
  );

  await link(page, "Data").click();
  await expect(rows(page, "Shuffles")).toHaveText([/done100%10,000.*1\.\d\d×/]);
  await expect(region(page, "Traffic")).toContainText(/Collectives\d.*Remote calls\d/);
  await link(page, "words").click();
  await expect(rows(page, "Shards")).toHaveText([/0 to 49/, /50 to 99/]);
  await page.getByLabel("From row").fill("60");
  await page.keyboard.press("Enter");
  await page.reload();
  await expect(rows(page, "Rows").first()).toContainText("60960.5961.5");
});
