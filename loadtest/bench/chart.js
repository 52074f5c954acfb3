// Draws the result of `npm run --silent bench -- --json` as an SVG bar chart on standard output.
// Each workload has its own scale, which starts at zero.
import { readFileSync } from 'node:fs'
import { program } from 'commander'
import { metrics } from './workloads.js'

const SERIES = {
  herdgate: { title: 'Herdgate', colour: '#0072b2' },
  nginx: { title: 'nginx', colour: '#009e73' },
  varnish: { title: 'Varnish', colour: '#e69f00' },
  floor: { title: 'floor', colour: '#999999' },
}
const [COLUMNS, PANEL_WIDTH, MARGIN, LINE] = [2, 420, 20, 18]
const [NAME_WIDTH, LONGEST_BAR] = [66, 220]
const PANEL_HEIGHT = LINE * (Object.keys(SERIES).length + 3)
const TOP = MARGIN + LINE * 3

const escaped = (words) => words.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
const text = (x, y, words, style = 'plain') =>
  `<text x="${x}" y="${y}" class="${style}">${escaped(words)}</text>`

function panel({ story, metric, servers }, index) {
  const { label, unit } = metrics[metric]
  const longest = Math.max(...Object.values(servers).map((figures) => figures[metric]))
  const bars = Object.entries(servers).map(([name, figures], row) => {
    const y = LINE * (row + 2)
    const length = Math.round((figures[metric] / longest) * LONGEST_BAR)
    const ratio =
      name !== 'herdgate' && figures.timesHerdgate ? ` (${figures.timesHerdgate.toFixed(2)}×)` : ''
    return [
      text(0, y, SERIES[name].title),
      `<rect x="${NAME_WIDTH}" y="${y - 11}" width="${length}" height="13" fill="${SERIES[name].colour}"/>`,
      text(NAME_WIDTH + length + 6, y, `${figures[metric].toFixed(1)} ${unit}${ratio}`),
    ].join('')
  })
  const x = MARGIN + (index % COLUMNS) * PANEL_WIDTH
  const y = TOP + Math.floor(index / COLUMNS) * PANEL_HEIGHT
  const parts = [text(0, 0, story, 'title'), text(0, LINE - 2, label, 'note'), ...bars]
  return `<g transform="translate(${x} ${y})">${parts.join('\n')}</g>`
}

function chart({ machine, versions }, workloads) {
  const width = MARGIN + COLUMNS * PANEL_WIDTH
  const height = TOP + Math.ceil(workloads.length / COLUMNS) * PANEL_HEIGHT - LINE
  const setting = Object.entries(versions).map(([name, version]) => `${name} ${version}`)
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">
<title>Herdgate beside nginx and Varnish</title>
<style>text { font: 12px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 13px; font-weight: 600 } .note { fill: #59636e }</style>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
${text(MARGIN, MARGIN + 6, "Shorter is better. In brackets: times Herdgate's figure. The floor is a C server that does nothing.", 'title')}
${text(MARGIN, MARGIN + 6 + LINE, [`${machine.cores} ${machine.arch} cores`, ...setting].join(', '), 'note')}
${workloads.map(panel).join('\n')}
</svg>`
}

program
  .argument('<result>', "the benchmark's JSON")
  .argument('[name...]', 'the workloads to draw; by default all')
  .parse()
const [file, ...names] = program.args
const result = JSON.parse(readFileSync(file, 'utf8'))
const named = (name) =>
  result.workloads.find((it) => it.name === name) ?? program.error(`${file} has no ${name}`)
console.log(chart(result, names.length > 0 ? names.map(named) : result.workloads))
