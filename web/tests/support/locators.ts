import type { Page } from "@playwright/test";

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const rows = (page: Page, table: string) => region(page, table).locator("tbody tr");

export const logLines = (page: Page) => region(page, "Log").locator(".log-text");

export const logStatus = (page: Page) => region(page, "Log").getByRole("status");
