import t from 'tap'
import { FrameSplitter, frameOf } from '../../dist/cluster/frames.js'

t.test('frames may be cut anywhere', async (t) => {
  const texts = ['tea', '', '', 'café', 'x']
  const stream = Buffer.concat(texts.map(frameOf))
  for (let size = 1; size <= stream.length; size++) {
    const received = []
    const frames = new FrameSplitter((bytes, start, end) => received.push(bytes.toString('utf8', start, end)))
    const buffer = Buffer.alloc(size + 8, 9)
    for (let at = 0; at < stream.length; at += size)
      frames.take(buffer, stream.copy(buffer, 0, at, at + size))
    t.same(received, texts, `${size} at a time`)
  }
})
