export interface Line {
  item: string;
  unitCents: number;
  quantity: number;
}

export function subtotal(lines: Line[]): number {
  return lines.reduce((sum, line) => sum + line.unitCents * line.quantity, 0);
}
