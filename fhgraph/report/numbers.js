// Numbers as text.

const fixed = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
const signed = (value) => (value > 0 ? "+" : "−") + Math.abs(value).toFixed(2);
const whole = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

// As many digits as show on which side of the threshold a score lies.
function digitsFor(score, threshold, digits = 2) {
  while (digits < 17 && score !== threshold && fixed(score, digits) === fixed(threshold, digits)) digits++;
  return digits;
}

// The scores next to the threshold decide its own digits, so that no score seems to contradict it.
function thresholdDigits(ranked, threshold) {
  const above = ranked.findLast((thread) => thread.score > threshold), below = ranked.find((thread) => thread.score < threshold);
  return Math.max(...[above?.score ?? 1, below?.score ?? 0].map((score) => digitsFor(score, threshold)));
}

// Rounding never makes a score look certain.
function scoreText(score) {
  const digits = score === report.threshold ? report.digits : digitsFor(score, report.threshold, score >= 0.995 ? 3 : 2);
  const text = fixed(score, digits), step = 10 ** -digits;
  return +text === 1 ? `>${fixed(1 - step, digits)}` : +text === 0 ? `<${fixed(step, digits)}` : text;
}
