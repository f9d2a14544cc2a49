// One page serves both /ui and /docs.

const atDocs = location.pathname.endsWith("/docs");
if (atDocs) document.querySelector("nav [href=docs]").ariaCurrent = "page";
import(atDocs ? "./docs.js" : "./dashboard.js");
