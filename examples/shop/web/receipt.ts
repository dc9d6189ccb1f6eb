import { type Line, subtotal } from "./cart";

function money(cents: number): string {
  return (cents / 100).toFixed(2);
}

export function receipt(lines: Line[]): string {
  const rows = lines.map((line) => `${line.quantity} x ${line.item} at ${money(line.price)}`);
  return [...rows, `Subtotal ${money(subtotal(lines))}`].join("\n");
}
