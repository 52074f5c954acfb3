import type { AddressInfo, Server } from 'node:net'

/** As it stands in a URL. */
export const addressText = ({ host, port }: { host: string; port: number }): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`

export function boundText(server: Server): string {
  const { address, port } = server.address() as AddressInfo
  return addressText({ host: address, port })
}
