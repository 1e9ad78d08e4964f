import { expect, test } from "./support/fixtures";
import { button, link, logLines } from "./support/locators";

test("the form shows each mistake at its field", async ({ dashboard: page }) => {
  await page.goto("/submit");
  const field = (name: string) => page.getByRole("textbox", { name, exact: true });
  await field("Command").fill("echo $GREETING $RANK");
  await field("Ranks per node").fill("many");
  await field("Variables").fill("GREETING");
  await button(page, "Submit").click();
  await expect(field("Variables")).toHaveAccessibleDescription(/Must be KEY=VALUE/);

  await field("Variables").fill("GREETING=hi=there");
  await button(page, "Submit").click();
  await expect(field("Ranks per node")).toHaveAccessibleDescription(/many/);
  await expect(field("Ranks per node")).toBeFocused();

  await field("Ranks per node").fill("1");
  await page.keyboard.press("Enter");
  await link(page, "Logs").click();
  await expect(logLines(page)).toHaveText(["hi=there 0"]);
  await page.goBack();
  await page.goBack();
  await expect(field("Variables")).toHaveValue("GREETING=hi=there");
});

test("a job file's mistake is shown at its line", async ({ dashboard: page }) => {
  await page.goto("/submit?as=yaml");
  const file = page.getByRole("textbox", { name: "Job file" });
  const example = await file.inputValue();
  await file.fill(example.replace("max_restarts", "max_restart"));
  await button(page, "Submit").click();
  await expect(page.getByRole("alert")).toContainText(/^Line 2: .*"max_restarts"/);
  await expect(page.locator("[data-faulty=true]")).toHaveText("2");

  await file.fill(example);
  await button(page, "Submit").click();
  await expect(page).toHaveTitle(/hello \(succeeded\)/);
});
