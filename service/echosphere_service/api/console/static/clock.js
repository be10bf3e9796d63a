// The service's clock, which goes on running here when no answer comes.

let offset = 0;

export const setClock = (seconds) => (offset = seconds - Date.now() / 1000);

export const secondsSince = (time) => Date.now() / 1000 + offset - time;
