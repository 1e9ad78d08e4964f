import type { ComponentChildren } from "preact";
import { ScrollArea } from "./ScrollArea";
import "./Table.css";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** `name`, `state`, `prose`, `number`, `mono`, or `controls`, whose title only screen readers get. */
  class?: string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  rowKey(row: Row): string;
  /** `stacking` turns each row into a block on a narrow screen; `bounded` scrolls within a fixed height. */
  layout?: "stacking" | "bounded";
}

export function Table<Row>({ label, columns, rows, rowKey, layout = "stacking" }: Props<Row>) {
  return (
    <ScrollArea label={`${label}, a table`} class={`table ${layout}`}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                <span class={column.class?.includes("controls") ? "unseen" : undefined}>{column.title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class} data-title={column.title}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </ScrollArea>
  );
}
