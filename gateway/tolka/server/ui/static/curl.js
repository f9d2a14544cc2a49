// A captured request as a command for a POSIX shell.

const SET_BY_CURL = /^(host|connection|content-length|content-type|accept.*|user-agent|origin|x-stainless-.*)$/;
// Pasted into a terminal, a control character could end the quoting. JSON means the same without them.
const harmless = (text) => text.replace(/[\0-\x09\x0b-\x1f]/g, " ").replaceAll("\x7f", "\\u007f");
const quote = (text) => `'${harmless(text).replaceAll("'", "'\\''")}'`;

/** A request to the gateway takes its key from TOLKA_KEY. One to a provider needs that provider's key added. */
export function curl({ pane, method, url, headers, text }) {
  const address = new URL(url, location);
  for (const [name, value] of [...address.searchParams]) if (value === "[redacted]") address.searchParams.delete(name);
  const kept = Object.entries(headers).filter(([name, value]) => !SET_BY_CURL.test(name) && value !== "[redacted]");
  const command = [
    `curl -N -g -X ${quote(method)} ${quote(address.href)}`,
    pane === "asked" && '-H "authorization: Bearer $TOLKA_KEY"',
    ...kept.map(([name, value]) => `-H ${quote(`${name}: ${value}`)}`),
    // On standard input, since an agent's request is longer than an argument may be.
    text && "-H 'content-type: application/json' --data-binary @-",
  ];
  return (text && `printf %s ${quote(text)} |\n`) + command.filter(Boolean).join(" \\\n  ");
}
