// A roofline for each of the campaign's devices.
import { h } from "../../base/dom.js";
import { percent, quantity } from "../../base/format.js";
import { campaignHref } from "../../base/links.js";
import { pick } from "../../base/route.js";
import { campaignTopic, read } from "../../base/store.js";
import { attainable, rooflineChart } from "../../charts/roofline.js";
import { empty, loaded, panel } from "../../parts/panel.js";
import { longTable, numeric, prose } from "../../parts/table.js";

function deviceRoofline({ campaign: { name }, shapeName }, device) {
  const link = (target) => campaignHref(name, { target, ...pick(["max_error"]) });
  const columns = [
    prose("Shape", ({ target, shape }) => h("a", { href: link(target) }, shapeName(shape))),
    numeric("Intensity", ({ intensity }) => quantity(intensity, "FLOP/byte")),
    numeric("Default", ({ default_tflops }) => quantity(default_tflops, "TFLOP/s")),
    numeric("Winner", ({ tflops }) => quantity(tflops, "TFLOP/s")),
    numeric("Bandwidth", ({ gb_per_s }) => quantity(gb_per_s, "GB/s")),
    device.ceilings.length > 0 &&
      numeric("Of the roof", ({ tflops, intensity }) =>
        percent(tflops / attainable(device.ceilings, intensity)),
      ),
  ];
  return h(
    ".stack",
    { key: device.label },
    h("h3", device.label),
    rooflineChart(name, device, shapeName),
    longTable(`Rates on ${device.label}`, columns, device.points, { key: ({ target }) => target }),
  );
}

export function rooflineTab(context) {
  const { name, has_roofline } = context.campaign;
  if (!has_roofline) {
    const keys = [h("code", "flops"), " and ", h("code", "bytes")];
    return panel(
      "Roofline",
      {},
      empty("This kernel has no roofline", "Its spec would have to give ", keys, "."),
    );
  }
  const reading = read(["campaigns", name, "roofline"], pick(["max_error"]), {
    topic: campaignTopic(name),
  });
  return panel(
    "Roofline",
    {
      note: "Solid ceilings are the device's own; dashed ones are the best that was measured on it",
    },
    loaded(reading, ({ devices }) => {
      const measured = devices.filter(({ points }) => points.length);
      return measured.length
        ? measured.map((device) => deviceRoofline(context, device))
        : empty("No shape has a winner within the budget");
    }),
  );
}
