import { readFile } from "node:fs/promises";
import type { Locator, Page } from "@playwright/test";

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const rows = (page: Page, table: string) =>
  page.getByRole("table", { name: table, exact: true }).locator("tbody tr");

export const logLines = (page: Page) => region(page, "Log").locator(".log-text");

export const logStatus = (page: Page) => region(page, "Log").getByRole("status");

export const button = (scope: Page | Locator, name: string) =>
  scope.getByRole("button", { name, exact: true });

export const link = (scope: Page | Locator, name: string) => scope.getByRole("link", { name, exact: true });

export const chart = (page: Page, name: string) => region(page, name).getByRole("img");

/** Presses a button, and then the one of the same name in its question. */
export async function confirm(scope: Page | Locator, name: string) {
  await button(scope, name).click();
  await button(scope.getByRole("dialog"), name).click();
}

export async function downloaded(anchor: Locator): Promise<string> {
  const [download] = await Promise.all([anchor.page().waitForEvent("download"), anchor.click()]);
  return readFile(await download.path(), "utf8");
}

export const cells = (page: Page) => page.getByRole("list", { name: "Ranks by node" }).getByRole("link");
