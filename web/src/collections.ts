export function sum<T>(items: T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export function distinct<T>(items: T[]): T[] {
  return [...new Set(items)];
}

/** Keeps the order in which the keys first come. */
export function grouped<T, Key>(items: T[], keyOf: (item: T) => Key): [Key, T[]][] {
  return [...Map.groupBy(items, keyOf)];
}
