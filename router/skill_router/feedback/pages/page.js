const folded = (text) => text.normalize("NFKC").toLowerCase();

for (const box of document.querySelectorAll("input")) {
  const section = box.closest("section");
  const items = [...section.querySelectorAll(".item")];
  const texts = items.map((item) => folded(item.textContent));
  box.addEventListener("input", () => {
    const words = folded(box.value).split(/\s+/);
    items.forEach((item, at) => (item.hidden = !words.every((word) => texts[at].includes(word))));
    const [found, all] = [items.filter((item) => !item.hidden).length, items.length];
    const count = (number) => number.toLocaleString("en");
    section.querySelector("output").value =
      found === all ? count(all) : `${count(found)} of ${count(all)}`;
  });
}
