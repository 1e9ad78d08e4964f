import { expect, test } from "./support/fixtures";
import { button, chart, confirm, link, region, rows } from "./support/locators";

test("the list of jobs is live, and says why a job waits", async ({ dashboard: page, cluster }) => {
  const row = (name: string) => rows(page, "Jobs").filter({ has: page.getByRole("link", { name }) });
  await page.goto("/jobs");
  const gate = cluster.gate();
  await cluster.run("holder", gate.wait, "--nnodes=2", "--nproc-per-node=4");
  await expect(row("holder")).toContainText("running");
  await cluster.run("waiter", "true");
  await expect(row("waiter")).toContainText(/queued.*needs 1 node with 1 free slot/);

  await page.getByRole("link", { name: "Queued" }).click();
  await expect(page).toHaveURL("/jobs?state=queued");
  await page.reload();
  await expect(rows(page, "Jobs")).toHaveText([/waiter/]);

  await gate.open();
  await expect(page.getByText("No job matches")).toBeVisible();
  await page.getByRole("link", { name: "Show all jobs" }).click();
  await expect(row("waiter")).toContainText("succeeded");
});

test("older jobs are on the next page", async ({ dashboard: page }) => {
  for (let i = 0; i <= 50; i++) {
    const data = { name: `paged-${i}`, roles: { train: { nodes: 3, command: "true" } } };
    const { id } = await (await page.request.post("/api/v1/jobs", { data, failOnStatusCode: true })).json();
    await page.request.post(`/api/v1/jobs/${id}/cancel`);
  }
  await page.goto("/jobs");
  await expect(rows(page, "Jobs")).toHaveCount(50);
  await page.getByRole("link", { name: "Older" }).click();
  await expect(rows(page, "Jobs").first()).toContainText("paged-0");
  await page.getByRole("link", { name: "Newest" }).click();
  await expect(rows(page, "Jobs").first()).toContainText("paged-50");
});

test("a job is found by its label, cancelled, and run again", async ({ dashboard: page, cluster }) => {
  const id = await cluster.run("wanted", "exec sleep 600", "--label=sweep=seven");
  await page.goto("/jobs");
  await page.getByRole("searchbox").fill("Sweep=sev");
  await expect(rows(page, "Jobs")).toHaveText([/wanted.*running/]);
  await confirm(rows(page, "Jobs"), "Cancel job");
  await expect(rows(page, "Jobs")).toHaveText([/cancelled/]);
  await confirm(rows(page, "Jobs"), "Run again");
  await expect(region(page, "Verdict")).toContainText("Running");
  expect(page.url()).not.toContain(id);
});

test("jobs' curves are compared", async ({ dashboard: page, cluster }) => {
  await cluster.train("brief", "--env=STEPS=20");
  await cluster.train("longer", "--env=STEPS=50");
  await page.goto("/jobs");
  for (const name of ["brief", "longer"])
    await page.getByRole("checkbox", { name: `Compare ${name}` }).click();
  await link(page, "Compare 2").click();
  await page.reload();
  await expect(chart(page, "loss")).toHaveAccessibleName(/over steps 1 to 50/);
  await expect(region(page, "loss").getByRole("listitem")).toHaveText(["brief", "longer"]);
});

test("the overview has the slots, the running jobs' losses, the queue and the failures", async ({
  dashboard: page,
  cluster,
}) => {
  await page.goto("/");
  await expect(region(page, "Running")).toContainText("rankyard run");
  await cluster.run("unlucky", "exit 3");
  await cluster.train("learner", "--nproc-per-node=3");
  await cluster.run("giant", "true", "--nnodes=2", "--nproc-per-node=4");
  await expect(region(page, "Capacity")).toContainText(
    /Slots used3 of 8Slots free5Jobs running1Jobs queued1/,
  );
  await expect(rows(page, "Running")).toHaveText([/learner.*3 ranks on 1 node.*steps\/s/]);
  await expect(rows(page, "Running").getByRole("img")).toHaveAccessibleName("Trend of loss");
  await expect(rows(page, "Queue")).toHaveText([/giant.*needs 2 nodes/]);
  await expect(region(page, "Needs attention")).toContainText(/failedunlucky.*code 3/);
});

test("nodes show their load and jobs, and are taken out and put back", async ({
  dashboard: page,
  cluster,
}) => {
  await page.goto("/nodes");
  await expect(rows(page, "Nodes")).toHaveText(
    Array(2).fill(/ready.*0 of 4 used\d+% of \d+ cores?\d+% of [\d.]+ GiB/),
  );
  const id = await cluster.run("tenant", cluster.gate().wait, "--nproc-per-node=3", "--on=local-0");
  const [busy, idle] = [rows(page, "Nodes").first(), rows(page, "Nodes").last()];
  await expect(busy).toContainText("3 of 4 used");
  await expect(link(busy, "tenant")).toHaveAttribute("href", `/jobs/${id}`);

  await button(idle, "Cordon").click();
  await page.getByLabel("Reason").fill("fan noise");
  await button(page.getByRole("dialog"), "Cordon").click();
  await expect(idle).toContainText(/cordoned.*fan noise/);
  await confirm(idle, "Drain");
  await expect(idle).toContainText("draining");
  await button(idle, "Uncordon").click();
  await expect(idle).toContainText("ready");

  await button(page, "Make the command").click();
  await expect(region(page, "Add a node").locator("pre")).toHaveText(
    /^curl .* RANKYARD_TOKEN=\S{20,} \S+rankyard agent --server 'http:\S+$/,
  );
});

test("the API is rendered from its definition", async ({ dashboard: page }) => {
  await page.goto("/reference");
  await page.getByRole("searchbox").fill("curve");
  await page.getByRole("link", { name: "/metrics/curve" }).click();
  await expect(page.getByText("integer, from 1 to 2000, by default 500")).toBeVisible();
  await link(region(page, "Metrics"), "Curve").click();
  await page.reload();
  await expect(page.getByText("list of CurveLine")).toBeInViewport();
});
