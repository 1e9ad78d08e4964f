import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { expect, test } from "./support/fixtures";
import { logLines } from "./support/locators";

test.use({ ignoreHTTPSErrors: true });

/** Passes each connection to the first port that takes it. */
async function balance(ports: number[]) {
  const balancer = createServer((browser) => {
    const tryFrom = (index: number) => {
      const port = ports[index];
      if (port === undefined) return void browser.destroy();
      const next = () => tryFrom(index + 1);
      const replica = connect(port, "127.0.0.1", () => {
        replica.off("error", next).on("error", () => browser.destroy());
        browser.pipe(replica).pipe(browser);
      }).on("error", next);
    };
    browser.on("error", () => {});
    tryFrom(0);
  });
  await once(balancer.listen(0, "127.0.0.1").unref(), "listening");
  return `https://127.0.0.1:${(balancer.address() as AddressInfo).port}`;
}

test("a page over TLS moves to another replica, still signed in", async ({ page, cluster }) => {
  const [first, second] = await Promise.all([cluster.addReplica(), cluster.addReplica()]);
  const url = await balance([first.port, second.port]);
  const gate = cluster.gate();
  const id = await cluster.run("roaming", `seq 2; ${gate.wait}; seq 3 4`);
  await page.goto((await cluster.rankyard("dashboard", id)).replace(cluster.url, url));
  await page.goto(`${url}/jobs/${id}/logs`);
  await expect(logLines(page)).toHaveText(["1", "2"]);
  expect(await page.context().cookies()).toMatchObject([{ secure: true }]);

  await first.kill();
  await gate.open();
  await expect(logLines(page)).toHaveText(["1", "2", "3", "4"]);
  await expect(page).toHaveTitle(/succeeded/);
  await expect(page.getByRole("alert")).toHaveCount(0);
});
