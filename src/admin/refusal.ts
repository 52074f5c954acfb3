/** A request that the admin listener turns down. Fastify takes the answer's status from `statusCode`. */
export class Refusal extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message)
  }
}
