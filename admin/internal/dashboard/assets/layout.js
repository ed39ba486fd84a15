// Where the job graph's boxes and edges go. A chain stands one column right of its
// furthest input. An edge that skips a column gets a lane there, so that it crosses no box.

export const box = { width: 264, height: 138 };
const gap = { x: 64, y: 16 };

// layOut returns each chain's {x, y}, each edge's path, and the size of the whole.
export function layOut(chains) {
  const columns = [];
  const add = (column, height, inputs) => {
    const slot = { column, height, inputs, x: column * (box.width + gap.x) };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const boxes = [];
  const edges = [];
  for (const chain of chains) {
    const inputs = [...new Set(chain.inputs)].map((i) => boxes[i]);
    const column = Math.max(0, ...inputs.map((input) => input.column + 1));
    const routes = inputs.map((input) => {
      const route = [input];
      while (route.at(-1).column + 1 < column) route.push(add(route.at(-1).column + 1, 0, [route.at(-1)]));
      return route;
    });
    boxes.push(add(column, box.height, routes.map((route) => route.at(-1))));
    edges.push(...routes.map((route) => [...route, boxes.at(-1)]));
  }
  const height = Math.max(0, ...columns.map(heightOf));
  for (const column of columns) stack(column, height);
  return { boxes, paths: edges.map(path), width: columns.length * (box.width + gap.x) - gap.x, height };
}

const heightOf = (column) => column.reduce((total, slot) => total + slot.height + gap.y, -gap.y);
const middle = (slot) => slot.y + slot.height / 2;

// stack centres a column, in the order of its slots' inputs, which keeps crossings few.
function stack(column, height) {
  const pull = ({ inputs }) => inputs.reduce((total, input) => total + middle(input) / inputs.length, 0);
  let y = (height - heightOf(column)) / 2;
  for (const slot of column.toSorted((a, b) => pull(a) - pull(b))) {
    slot.y = y;
    y += slot.height + gap.y;
  }
}

const arrowhead = "m -7 -5 l 7 5 l -7 5";

function path([first, ...rest]) {
  let from = first;
  let steps = `M ${first.x + box.width} ${middle(first)}`;
  for (const to of rest) {
    const bend = to.x - gap.x / 2;
    steps += ` H ${from.x + box.width} C ${bend} ${middle(from)} ${bend} ${middle(to)} ${to.x - 10} ${middle(to)} h 8`;
    from = to;
  }
  return `${steps} ${arrowhead}`;
}
