type IsSame<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

/** `exactly<string>()(value)` compiles only if the value has that very type, so `any` does not pass. */
export declare function exactly<Wanted>(): <Given>(
  value: Given,
  ...mismatch: IsSame<Given, Wanted> extends true ? [] : [never]
) => void
