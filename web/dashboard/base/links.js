// Links into a campaign.
import { href, route } from "./route.js";

export const campaignHref = (name, query, tab) =>
  href(["campaigns", name, ...(tab ? [tab] : [])], query);

// The budget goes along, so that the way back keeps it.
export const trialHref = (name, id) =>
  href(["campaigns", name, "trials", id], { max_error: route.query.max_error });

// A set's campaigns are named SET/KERNEL. For any other, this is false.
export const setHref = ({ name, kernel }) =>
  name.length > kernel.length + 1 &&
  name.endsWith(`/${kernel}`) &&
  href(["sets", name.slice(0, -kernel.length - 1)]);
