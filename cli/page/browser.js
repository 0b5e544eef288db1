// The page's only script. Without it the page still reads, but has no filter and does not enlarge images.

/** Runs in the browser. Its source is copied into the page, so it can use nothing from outside itself. */
export function enhance() {
  const partSize = 100;
  const filter = document.getElementById("filter");
  const [input, select, output] = filter.querySelectorAll("input, select, output");
  const list = document.getElementById("groups");
  const groups = [...list.children].map((element) => ({
    element,
    rows: [...element.querySelectorAll("li")].map((row) => ({ element: row, text: row.textContent.toLowerCase() })),
  }));

  /** Shows the first part of `wanted`, hides the rest of `all`, and ends `parent` with a button for the next part. */
  function showPart(parent, all, wanted, most = partSize) {
    const shown = new Set(wanted.slice(0, most));
    for (const item of all) if (item.element.hidden === shown.has(item)) item.element.hidden = !shown.has(item);
    if (parent.lastElementChild?.matches("button")) parent.lastElementChild.remove();
    if (wanted.length <= most) return;
    const button = parent.appendChild(document.createElement("button"));
    button.textContent = `Show more (${(wanted.length - most).toLocaleString("en")} left)`;
    button.onclick = () => {
      showPart(parent, all, wanted, most + 5 * partSize);
      const { element } = wanted[most];
      (element.querySelector("summary") ?? Object.assign(element, { tabIndex: -1 })).focus();
    };
  }

  function applyFilter() {
    const words = input.value.toLowerCase().match(/\S+/g) ?? [];
    const isFiltered = words.length > 0 || select.value !== "";
    const matches = ({ element, text }) =>
      words.every((word) => text.includes(word)) && (!select.value || element.dataset.state === select.value);
    let total = 0;
    const wanted = groups.filter(({ element, rows }) => {
      const found = rows.filter(matches);
      total += found.length;
      if (found.length > 0) showPart(element, rows, found);
      return found.length > 0;
    });
    showPart(list, groups, wanted);
    for (const { element } of wanted.slice(0, partSize)) element.open = isFiltered;
    output.textContent = isFiltered ? `${total.toLocaleString("en")} found` : "";
  }

  /** Opens the details that the address names, and all around them. */
  function reveal() {
    const element = document.getElementById(location.hash.slice(1));
    if (!element?.matches("details")) return;
    element.hidden = false;
    for (let each = element; each; each = each.parentElement.closest("details")) each.open = true;
    element.scrollIntoView();
    element.querySelector("summary").focus();
  }

  filter.hidden = false;
  filter.addEventListener("input", applyFilter);
  addEventListener("hashchange", reveal);
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === location.hash) setTimeout(reveal);
    const zoom = target.closest(".zoom");
    zoom?.setAttribute("aria-pressed", zoom.getAttribute("aria-pressed") === "false");
  });
  applyFilter();
  reveal();
}
