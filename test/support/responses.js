/** Splits what a server sent into its complete responses. `methods` are those of the requests, in order. */
export function splitResponses(text, methods) {
  const responses = []
  let rest = text
  for (let end = rest.indexOf('\r\n\r\n'); end >= 0; end = rest.indexOf('\r\n\r\n')) {
    const head = rest.slice(0, end)
    const status = Number(head.slice(9, 12))
    let after = rest.slice(end + 4)
    let body = ''
    const length = /\r\ncontent-length: (\d+)/i.exec(head)?.[1]
    const final = responses.filter((response) => response.status >= 200).length
    if (status >= 200 && status !== 204 && status !== 304 && methods[final] !== 'HEAD') {
      if (length === undefined) return [...responses, { status, head, body: after }]
      if (after.length < length) break
      body = after.slice(0, length)
      after = after.slice(length)
    }
    responses.push({ status, head, body })
    rest = after
  }
  return responses
}
