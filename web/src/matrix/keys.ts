export interface Place {
  row: number;
  column: number;
}

/** Where a key moves the focus in a grid, or nothing for a key that does not. */
export function moved(key: string, { row, column }: Place, last: Place): Place | undefined {
  const targets: Record<string, Place | undefined> = {
    ArrowUp: { row: Math.max(0, row - 1), column },
    ArrowDown: { row: Math.min(last.row, row + 1), column },
    ArrowLeft: { row, column: Math.max(0, column - 1) },
    ArrowRight: { row, column: Math.min(last.column, column + 1) },
    Home: { row, column: 0 },
    End: { row, column: last.column },
    PageUp: { row: 0, column },
    PageDown: { row: last.row, column },
  };
  return targets[key];
}
