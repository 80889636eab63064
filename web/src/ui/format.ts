/** As the API writes it, or seconds since 1970. */
export type Time = string | number;

export const secondsOf = (time: Time): number => (typeof time === "number" ? time : Date.parse(time) / 1000);

export const count = (number: number, noun: string, plural = `${noun}s`): string =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} d`;
}

export const ago = (time: Time): string => `${duration(Math.max(0, Date.now() / 1000 - secondsOf(time)))} ago`;

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const day = { day: "numeric", month: "short" } as const;
const written = (time: Time, options: Intl.DateTimeFormatOptions) =>
  new Date(secondsOf(time) * 1000).toLocaleString("en-GB", options);

/** With the zone, since the reader may be far from the machine. */
export const localTime = (time: Time): string =>
  written(time, { ...day, year: "numeric", ...clock, timeZoneName: "short" });

export const shortTime = (time: Time): string => written(time, { ...day, ...clock });

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
