import Table from 'cli-table3'
import { printable } from './terminal.js'

const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid'
const chars = { ...Object.fromEntries(BORDERS.split(' ').map((name) => [name, ''])), middle: '  ' }

/** Columns with no borders. `aligns` has an l or an r for each column. */
export function table(rows: (string | number)[][], aligns = ''): string[] {
  if (rows.length === 0) return []
  const columns = new Table({
    chars,
    colAligns: [...aligns].map((side) => (side === 'r' ? 'right' : 'left')),
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
  })
  columns.push(...rows.map((row) => row.map((cell) => printable(String(cell)))))
  return columns
    .toString()
    .split('\n')
    .map((line) => line.trimEnd())
}

/** A label and a text on each line. Rows with no text are left out. */
export function facts(rows: [label: string, text: string | false | undefined][]): string[] {
  return table(rows.filter((row): row is [string, string] => Boolean(row[1])))
}
