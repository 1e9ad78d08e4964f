import { expect, test } from "./support/fixtures";
import { rows } from "./support/locators";

test("the list of jobs is live, and says why a job waits", async ({ dashboard: page, cluster }) => {
  const row = (name: string) => rows(page, "Jobs").filter({ has: page.getByRole("link", { name }) });
  await page.goto("/");
  const gate = cluster.gate();
  await cluster.run("holder", gate.wait, "--nnodes=2", "--nproc-per-node=4");
  await expect(row("holder")).toContainText("running");
  await cluster.run("waiter", "true");
  await expect(row("waiter")).toContainText(/queued.*needs 1 node with 1 free slot/);

  await page.getByRole("link", { name: "Queued" }).click();
  await expect(page).toHaveURL("/?state=queued");
  await page.reload();
  await expect(rows(page, "Jobs")).toHaveText([/waiter/]);

  await gate.open();
  await expect(page.getByText("No queued jobs")).toBeVisible();
  await page.getByRole("link", { name: "Show all jobs" }).click();
  await expect(row("waiter")).toContainText("succeeded");
});

test("older jobs are on the next page", async ({ dashboard: page }) => {
  for (let i = 0; i <= 50; i++) {
    const data = { name: `paged-${i}`, roles: { train: { nodes: 3, command: "true" } } };
    const { id } = await (await page.request.post("/api/v1/jobs", { data, failOnStatusCode: true })).json();
    await page.request.post(`/api/v1/jobs/${id}/cancel`);
  }
  await page.goto("/");
  await expect(rows(page, "Jobs")).toHaveCount(50);
  await page.getByRole("link", { name: "Older jobs" }).click();
  await expect(rows(page, "Jobs").first()).toContainText("paged-0");
  await page.getByRole("link", { name: "Newest jobs" }).click();
  await expect(rows(page, "Jobs").first()).toContainText("paged-50");
});

test("nodes show their slots and link to their jobs", async ({ dashboard: page, cluster }) => {
  await page.goto("/nodes");
  await expect(rows(page, "Nodes")).toHaveText([/ready.*0 used, 4 free/, /ready.*0 used, 4 free/]);
  const id = await cluster.run("tenant", cluster.gate().wait, "--nproc-per-node=3");
  await expect(rows(page, "Nodes").filter({ hasText: id })).toContainText("3 used, 1 free");
  await page.getByRole("link", { name: id }).click();
  await expect(page.getByRole("heading", { name: "tenant" })).toBeVisible();
});
