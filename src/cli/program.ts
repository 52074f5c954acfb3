import { createRequire } from 'node:module'
import { Argument, Command, Option } from 'commander'
import { MAX_ROWS } from '../cache/control.js'
import { DEFAULT_CONCURRENCY, MAX_CONCURRENCY } from '../config/warm-concurrency.js'
import { LINE_MODES } from '../herd/line/gate.js'
import { countUpTo, DEFAULT_ADMIN, DEFAULT_FILE, durationBetween, repeatable } from './options.js'

const { version, description } = createRequire(import.meta.url)('../../package.json')

const SECOND = 1000
const HOUR = 3600 * SECOND
const CONFIG = ['-c, --config <file>', `the YAML file (default: ./${DEFAULT_FILE}, if there is one)`] as const
const PRESET = ['--preset <name>', 'with --origin: built-in rules, such as wordpress'] as const

const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`

/** As in `herdgate top | head`, whoever reads the output may leave early. */
function endQuietly(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') process.stderr.write(`cannot write the output: ${error.message}\n`)
  process.exit(error.code === 'EPIPE' ? undefined : 1)
}

const reporting = (command: Command) =>
  command
    .option('--json', 'write the result, or the error, as JSON')
    .hook('preAction', () => void process.stdout.on('error', endQuietly))

const connecting = (command: Command) =>
  reporting(command)
    .option(...CONFIG)
    .option('--admin <url>', `the proxy's admin listener (default: the file's, or ${DEFAULT_ADMIN})`)
    .option('--token <token>', "its token (default: the file's, or $HERDGATE_TOKEN)")

const remote = (command: Command) =>
  connecting(command).option('--site <host>', 'only this one of several sites')

const visiting = (command: Command) =>
  command
    .option('-H, --header <line>', 'a request header, as "Name: value"; may be repeated', repeatable)
    .option('-b, --cookie <name=value>', 'a cookie; may be repeated', repeatable)

/** Each command is loaded only when it runs, which keeps the start quick. */
export function createProgram(): Command {
  const program = new Command('herdgate')
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ outputError() {} })
    .addHelpText(
      'after',
      examples(
        'herdgate init /var/www/shop            write herdgate.yaml for this site',
        'herdgate serve                         run the proxy',
        'herdgate help rehearse                 more about one command',
      ),
    )
  const command = (name: string, summary: string, more: string) =>
    program.command(name).summary(summary).description(more)

  command(
    'serve',
    'run the proxy',
    'Runs the proxy. SIGHUP reloads the file and keeps the pages; SIGTERM finishes the requests in hand.',
  )
    .option(...CONFIG)
    .option('--origin <url>', 'run with no file, in front of this origin')
    .option('--listen <address>', 'with --origin: where visitors connect (default: 127.0.0.1:8080)')
    .option(...PRESET)
    .option('--admin <address>', 'with --origin: open the admin listener; its token is $HERDGATE_TOKEN')
    .option('--json', 'write an error at start as JSON; the log is JSON whenever it is not on a terminal')
    .addHelpText(
      'after',
      examples(
        'herdgate serve --config /etc/herdgate/herdgate.yaml',
        'herdgate serve --origin http://127.0.0.1:8000 --preset wordpress --admin 127.0.0.1:9090',
      ),
    )
    .action(async (options) => (await import('./serve.js')).serve(options))

  reporting(
    command(
      'init [directory|origin]',
      'probe a site and write a commented file',
      'Given a directory, finds the PHP-FPM pool that runs it. Asks the origin for a few public pages, says what it found, and writes a file to start from.',
    ),
  )
    .option('--origin <url>', "the origin, in place of the argument; with a directory, PHP-FPM's socket")
    .option(
      '--fpm-config <file>',
      "with a directory: PHP-FPM's file (default: those in use or in the usual places)",
    )
    .option('--site <url>', "the site's public address, if the origin serves several")
    .option(
      '--listen <address>',
      "where visitors will connect (default: 127.0.0.1, on the port in the site's address or 8080)",
    )
    .addOption(
      new Option(
        '--https <email>',
        "go live on ports 80 and 443, with a certificate from Let's Encrypt for this contact",
      ).conflicts('listen'),
    )
    .option('-o, --output <file>', 'the file to write', DEFAULT_FILE)
    .option('--force', 'overwrite the file if it exists')
    .addHelpText(
      'after',
      examples(
        'herdgate init /var/www/shop',
        'herdgate init /var/www/shop --https owner@shop.example -o /etc/herdgate/herdgate.yaml',
        'herdgate init http://127.0.0.1:8000',
        'herdgate init unix:/run/nginx.sock --site https://shop.example -o shop.yaml',
      ),
    )
    .action(async (origin, options) => (await import('./init.js')).init(origin, options))

  reporting(
    command(
      'check [file]',
      'validate a file and print the rules in force',
      'Validates a file, prints the rules in force without secrets, asks the origin what it speaks, and points out risky settings.',
    ),
  )
    .option(...CONFIG)
    .option('--site <host>', "of several sites, print this one's rules")
    .option('--strict', 'exit with 1 if there is a warning')
    .option('--offline', 'ask the origin neither what it speaks nor about the WordPress plugin')
    .addHelpText('after', examples('herdgate check --config herdgate.yaml && herdgate reload'))
    .action(async (file, options) => (await import('./check.js')).check(file, options))

  connecting(
    command(
      'reload',
      'put a changed file in force in a running proxy',
      'Has a running proxy read its file and certificates again, as SIGHUP does, and says how that went. The ' +
        'pages are kept, and a file with a mistake changes nothing.',
    ),
  )
    .addHelpText('after', examples('herdgate reload --config /etc/herdgate/herdgate.yaml'))
    .action(async (options) => (await import('./reload.js')).reload(options))

  reporting(
    command(
      'plugin [wordpress-dir]',
      'install or update the WordPress plugin',
      'Installs the must-use plugin, set up for the file, and turns on WP_CACHE in wp-config.php. A running ' +
        'proxy needs no reload. Run it again after an upgrade, or when listen changes.',
    ),
  )
    .option(...CONFIG)
    .option('--zip [file]', 'write a plugin to upload instead (default: herdgate.zip)')
    .option(
      '--proxy <url>',
      "where PHP reaches Herdgate (default: the file's listen); may be repeated",
      repeatable,
    )
    .option('--content-dir <directory>', 'wp-content, if it is not in the WordPress directory')
    .addHelpText(
      'after',
      examples(
        'herdgate plugin /var/www/shop --config /etc/herdgate/herdgate.yaml',
        'herdgate plugin --zip --proxy http://10.0.0.5:8080',
      ),
    )
    .action(async (root, options) => (await import('./plugin.js')).plugin(root, options))

  visiting(
    reporting(
      command(
        'explain <url>',
        'say whether a page would be shared, for how long and why',
        'Shows the route, the key and the lifetime for a request. If the request may share a page, the ' +
          'origin is asked for it once; a request that would pass is never sent. No proxy need be running.',
      ),
    ),
  )
    .option(...CONFIG)
    .option('--origin <url>', 'explain with no file, for this origin')
    .option(...PRESET)
    .option('--site <host>', 'of several sites, the one that a bare path is on')
    .option('--offline', 'do not ask the origin')
    .addHelpText(
      'after',
      examples(
        'herdgate explain "https://shop.example/sale/?utm_source=mail"',
        'herdgate explain https://shop.example/ --cookie popup_seen=1 -H "User-Agent: Mobile"',
      ),
    )
    .action(async (url, options) => (await import('./explain.js')).explain(url, options))

  remote(
    command(
      'top',
      'show the pages that cost the origin most',
      "Ranks a running proxy's pages by request rate × rebuild seconds, and says why requests bypass it. " +
        'On a terminal it redraws until Ctrl-C.',
    ),
  )
    .option('-n, --limit <pages>', 'how many pages to show', countUpTo(MAX_ROWS), 20)
    .option('--once', 'print once, even on a terminal')
    .addHelpText('after', examples('herdgate top', 'herdgate top --admin 10.0.0.5:9090 --json -n 100'))
    .action(async (options) => (await import('./top.js')).top(options))

  remote(
    command(
      'line',
      "show the buyers' line, or open, pause or close it",
      "Shows a running proxy's line. A mode is set on every machine, and stands until it is set again or the " +
        "file's line.mode changes.",
    ),
  )
    .addArgument(new Argument('[mode]', 'the mode to set').choices(LINE_MODES))
    .addHelpText(
      'after',
      examples(
        'herdgate line open      before a sale: new buyers come in as fast as PHP can serve them',
        'herdgate line paused    let no new buyer in',
        'herdgate line auto      open only while PHP is full',
        'herdgate line off       close it, and let everyone in',
      ),
    )
    .action(async (mode, options) => (await import('./line.js')).line(mode, options))

  remote(
    command(
      'purge [urls...]',
      'expire pages in a running proxy',
      'Expires pages by URL, prefix or tag. A URL with no query also covers its path with any query, with or ' +
        'without the closing slash. A bare path covers every host. Unless the purge is hard, the old ' +
        'copy is served while the page is rebuilt.',
    ),
  )
    .option('--prefix <url>', 'every page whose URL starts so; may be repeated', repeatable)
    .option('--tag <tag>', 'every page with this tag; may be repeated', repeatable)
    .option('--exact', 'only the URLs as written, not their other queries or closing slash')
    .option('--all', 'every page')
    .option('--hard', 'remove the old copies at once')
    .addHelpText(
      'after',
      examples(
        'herdgate purge https://shop.example/sale/',
        'herdgate purge --prefix /product/ --tag post-42',
        'herdgate purge --all --hard',
      ),
    )
    .action(async (urls, options) => (await import('./purge.js')).purge(urls, options))

  remote(
    command(
      'warm [urls...]',
      'build pages before visitors ask',
      'Has a running proxy build the pages that are missing or about to expire, at the lowest priority. With ' +
        "no source it uses the file's warm block. Off a terminal it prints only failures, and exits with 1 on any.",
    ),
  )
    .option('--sitemap <url>', 'a sitemap or sitemap index, gzipped or not; may be repeated', repeatable)
    .option('--file <path>', 'a file with one URL on each line')
    .option('--top <pages>', "this many pages from the top of the proxy's ranking", countUpTo(MAX_ROWS))
    .option(
      '--next-run <duration>',
      'the time until the next run: pages that expire before then are rebuilt too',
      durationBetween(0, 365 * 24 * HOUR),
    )
    .option(
      '--concurrency <pages>',
      `pages built at once (default: ${DEFAULT_CONCURRENCY})`,
      countUpTo(MAX_CONCURRENCY),
    )
    .option('-v, --verbose', 'print every page, and the totals')
    .addHelpText(
      'after',
      examples(
        'herdgate warm --sitemap https://shop.example/wp-sitemap.xml',
        'herdgate warm --file sale-pages.txt',
        'herdgate warm --top 200 --next-run 5m       from cron, every five minutes',
      ),
    )
    .action(async (urls, options) => (await import('./warm.js')).warm(urls, options))

  visiting(
    remote(
      command(
        'rehearse <url>',
        'expire a page under load, or find how many buyers PHP can take',
        "Sends a crowd to a running proxy, expires the page a third of the way in, and reports PHP's " +
          'builds, errors and waits. Exits with 1 if the rehearsal fails. A page that cannot be shared gets no load. ' +
          'With --buyers it walks whole WooCommerce visits from that page instead, up to but never through placing an order.',
      ),
    ),
  )
    .option('--proxy <url>', "where to send the load (default: the file's listen, or the URL's own host)")
    .option('-n, --visitors <count>', 'the crowd; each asks once a second', countUpTo(10_000), 200)
    .option(
      '-d, --duration <duration>',
      'the least time to run (default: 9s, or 30s with --buyers)',
      durationBetween(SECOND, HOUR),
    )
    .option(
      '--timeout <duration>',
      'the longest wait for a rebuild, or for a lone visit (default: 60s)',
      durationBetween(SECOND, HOUR),
    )
    .option('--hard', 'remove the page instead, so that the crowd has no old copy')
    .option(
      '--max-latency <duration>',
      'fail if over one answer in a hundred is slower, in any phase',
      durationBetween(1, HOUR),
    )
    .option('--html <file>', 'where to write the report', 'herdgate-rehearsal.html')
    .option('--no-html', 'write no report')
    .addOption(
      new Option(
        '--buyers [count]',
        'fill PHP with this many buyers at once, and say how many a minute it can take',
      )
        .preset('32')
        .argParser(countUpTo(1000))
        .conflicts(['visitors', 'hard', 'maxLatency', 'html', 'cookie']),
    )
    .option(
      '--product <id>',
      'with --buyers: what they add (default: one that is in stock)',
      countUpTo(Number.MAX_SAFE_INTEGER),
    )
    .option('--cart <path>', "with --buyers: the cart page (default: the shop's own setting, or /cart/)")
    .option('--checkout <path>', 'with --buyers: the checkout page, likewise')
    .addHelpText(
      'after',
      examples(
        'herdgate rehearse http://127.0.0.1:8080/sale/',
        'herdgate rehearse https://shop.example/sale/ -c herdgate.yaml -n 1000 --hard',
        'herdgate rehearse https://shop.example/shop/ --buyers',
      ),
    )
    .action(async (url, options) => (await import('./rehearse.js')).rehearse(url, options))

  return program
}
