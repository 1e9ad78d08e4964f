import type { ComponentChildren } from "preact";
import { ScrollArea } from "./ScrollArea";
import "./Table.css";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  class?: string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  rowKey(row: Row): string;
  /** `stacking` turns each row into a block on a narrow screen; `bounded` scrolls within a fixed height. */
  layout: "stacking" | "bounded";
}

export function Table<Row>({ label, columns, rows, rowKey, layout }: Props<Row>) {
  return (
    <ScrollArea label={label} class={`table ${layout}`}>
      <table>
        <thead>
          <tr>
            {columns.map(({ title }) => (
              <th key={title} scope="col">
                {title}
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
