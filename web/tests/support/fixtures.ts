import { test as base, expect, type Page } from "@playwright/test";
import { Cluster } from "./cluster";

// The browser itself logs refusals and broken connections, which the tests cause on purpose.
const EXPECTED_ERROR =
  /^Failed to load resource: (.* status of 40[01349] |net::ERR_(CONNECTION_(REFUSED|RESET)|INCOMPLETE_CHUNKED_ENCODING|EMPTY_RESPONSE|CONNECTION_CLOSED|HTTP2_\w+))/;

interface Fixtures {
  /** A page that is signed in. */
  dashboard: Page;
  /** A page in a second browser, which shares no cookies. */
  otherBrowser: Page;
}

async function failOnErrors(page: Page, use: (page: Page) => Promise<void>) {
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(String(error)));
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") errors.push(`it asked for ${request.url()}`);
  });
  page.on("console", (message) => {
    const expected = EXPECTED_ERROR.test(message.text()) && message.location().url.includes("/api/");
    if (message.type() === "error" && !expected) errors.push(message.text());
  });
  await use(page);
  expect(errors).toEqual([]);
}

export const test = base.extend<Fixtures, { cluster: Cluster; slots: number }>({
  slots: [4, { scope: "worker", option: true }],

  cluster: [
    async ({ slots }, use) => {
      const cluster = await Cluster.create(slots);
      try {
        await cluster.up();
        await use(cluster);
      } finally {
        await cluster.destroy();
      }
    },
    { scope: "worker" },
  ],

  baseURL: ({ cluster }, use) => use(cluster.url),

  page: async ({ page, cluster }, use) => {
    await failOnErrors(page, use);
    await cluster.killReplicas();
    await cluster.cancelJobs();
  },

  dashboard: async ({ page, cluster }, use) => {
    await page.request.post("/api/v1/session", {
      headers: { Authorization: `Bearer ${cluster.token}` },
      failOnStatusCode: true,
    });
    await use(page);
  },

  otherBrowser: async ({ browser }, use) => {
    const context = await browser.newContext();
    await failOnErrors(await context.newPage(), use);
    await context.close();
  },
});

export { expect };
