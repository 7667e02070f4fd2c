#pragma once
#include <string_view>

namespace hone {

inline constexpr std::string_view report_style = R"(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --faint: #5f6b7c;
  --rule: #e2e6ec; --accent: #1f6fd6; --saved: #c9dcf6; --alarm: #c2362b; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161d; --card: #1b212b; --ink: #e3e8f0; --faint: #97a3b6; --rule: #2d3644;
    --accent: #62a5ff; --saved: #2c4466; --alarm: #ff8478; } }
body { margin: 0 auto; padding: 20px 24px; max-width: 1280px; background: var(--page);
  color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 2px 0 14px; font-size: 15px; font-weight: normal; color: var(--faint); }
section + section { margin-top: 48px; }
h3 { margin: 0 0 8px; font-size: 15px; }
a { color: var(--accent); text-decoration: none; }
.row { display: grid; gap: 0 12px; grid-template-columns: repeat(auto-fit, minmax(var(--least), 1fr)); }
.figures { --least: 150px; }
.figures b { display: block; font-size: 22px; }
.plots { --least: 300px; }
.card { margin-bottom: 12px; padding: 12px 16px; min-width: 0; overflow-x: auto;
  background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
.task { display: grid; gap: 0 24px; grid-template-columns: minmax(0, 400px) minmax(0, 1fr); }
.task h3 { grid-column: 1 / -1; }
@media (max-width: 760px) { .task { display: block; } }
:target { outline: 2px solid var(--accent); }
.note, figcaption, th, .figures span, h3 code { color: var(--faint); font-size: 12px; font-weight: normal; }
.alarm { color: var(--alarm); font-weight: bold; }
p, figure { margin: 0 0 6px; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; }
td { border-top: 1px solid var(--rule); }
.words { text-align: left; }
.long { white-space: normal; }
.bars { width: 36%; min-width: 120px; }
.bar { height: 11px; background: var(--saved); }
.bar div { height: 100%; background: var(--accent); }
summary { cursor: pointer; }
pre { margin: 4px 0 8px; padding: 8px; max-height: 420px; overflow: auto; font-size: 12px;
  background: var(--page); border-radius: 4px; }
svg text { fill: var(--faint); font-size: 11px; text-anchor: middle; }
svg .end { text-anchor: end; }
.grid { stroke: var(--rule); }
.best { fill: none; stroke: var(--accent); stroke-width: 2; }
.guide { fill: none; stroke: var(--faint); stroke-dasharray: 5 3; }
.dot { fill: var(--accent); opacity: 0.35; }
.bubble { fill: var(--accent); fill-opacity: 0.45; stroke: var(--accent); }
)";

}  // namespace hone
