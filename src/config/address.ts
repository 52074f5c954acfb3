import type { AddressInfo, Server } from 'node:net'

export interface ListenAddress {
  host: string
  port: number
}

/** As it stands in a URL. */
export const addressText = ({ host, port }: ListenAddress): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`

export function boundText(server: Server): string {
  const { address, port } = server.address() as AddressInfo
  return addressText({ host: address, port })
}
