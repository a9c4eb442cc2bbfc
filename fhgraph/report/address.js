// The address after "#" holds the view, the filter and the open thread. The page is drawn from it.

const NO_FILTER = { view: "", q: "", show: "", event: "", story: "" };
const NOWHERE = { ...NO_FILTER, thread: "", page: "" };

function address() {
  const given = new URLSearchParams(location.hash.slice(1));
  const found = Object.fromEntries(Object.keys(NOWHERE).map((name) => [name, given.get(name) ?? ""]));
  if (!location.hash && report.evaluation) found.view = "evaluation";
  if (!views().has(found.view)) found.view = "";
  if (found.show === "all" || !kinds().has(found.show)) found.show = "";
  return found;
}

// A link to exactly this place, whatever is shown now.
const linkTo = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value)).toString() || "show=all"}`;
const filterOf = (place) => Object.fromEntries(Object.keys(NO_FILTER).map((name) => [name, place[name]]));

// A small step, such as a letter typed, takes the place of the last one of its kind, so that
// Back undoes the whole run of them.
function go(changes, step = null) {
  const link = linkTo({ ...address(), ...changes });
  const isSame = link === location.hash || (step && history.state?.step === step);
  history[isSame ? "replaceState" : "pushState"]({ step }, "", link);
  draw();
}

function views() {
  return new Map([
    ["", "By score"],
    ...(report.canLearn ? [["picks", "Worth labelling"]] : []),
    ...(report.evaluation ? [["evaluation", "Evaluation"]] : []),
  ]);
}
