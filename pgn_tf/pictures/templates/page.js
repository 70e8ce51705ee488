const WORDS = "article :is(.summary, .source) span";
const attentionOf = (word) => JSON.parse(word.dataset.attention);

// What pointing at a word shows: [word, attention] pairs to light up, the strongest first, and a caption.
function aboutSummaryWord(word, article) {
  const source = article.querySelectorAll(".source span");
  const origin = word.matches(".copied") ? "copied" : "generated";
  return {
    links: attentionOf(word).map(([position, weight]) => [source[position], weight]),
    caption: `${origin} · probability ${word.dataset.probability} · p_gen ${word.dataset.pGen}`,
    verb: "Attended to",
  };
}

function aboutSourceWord(word, article) {
  const position = [...word.parentNode.children].indexOf(word);
  const links = [...article.querySelectorAll(".summary span")].flatMap((reader) =>
    attentionOf(reader).filter(([at]) => at === position).map(([, weight]) => [reader, weight]),
  );
  return {
    links: links.sort((a, b) => b[1] - a[1]),
    caption: `coverage ${word.style.getPropertyValue("--coverage")}`,
    verb: "Read for",
  };
}

let clear = () => {};

// Shows the first of `candidates` that is a word, or nothing.
function show(...candidates) {
  clear();
  const word = candidates.find((element) => element?.matches?.(WORDS));
  if (!word) return;
  const article = word.closest("article");
  const readout = article.querySelector(".readout");
  const { links, caption, verb } = (word.closest(".summary") ? aboutSummaryWord : aboutSourceWord)(word, article);
  for (const [other, weight] of links) {
    other.classList.add("lit");
    other.style.setProperty("--attention", weight);
  }
  const strongest = links.slice(0, 3).map(([other, weight]) => `${other.textContent} ${Math.round(100 * weight)}%`);
  readout.textContent = `“${word.textContent}” ${caption}\n${links.length ? `${verb}: ${strongest.join(" · ")}` : ""}`;
  clear = () => {
    for (const [other] of links) other.classList.remove("lit");
    readout.textContent = "";
  };
}

// A word that has the focus stays lit while the pointer is elsewhere, even over its source. The pointer counts only
// when it moves, because tabbing can scroll another word under it.
let pointed;
addEventListener("pointermove", ({ target }) => {
  if (target === pointed) return;
  pointed = target;
  show(target.closest?.(".summary span"), document.activeElement, target);
});
addEventListener("focusin", ({ target }) => show(target));
addEventListener("focusout", () => show());

// In a notebook, the frame around the page grows to fit it.
if (frameElement) {
  const fit = () => (frameElement.style.height = `${Math.min(document.body.offsetHeight + 1, 720)}px`);
  new ResizeObserver(fit).observe(document.body);
}
