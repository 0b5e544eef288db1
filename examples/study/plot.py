"""Reads the model's CSV files, and prints an SVG plot of speedup against threads."""

import csv
import statistics
import sys

times = {}
for path in sys.argv[1:]:
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            times.setdefault(int(row["threads"]), []).append(float(row["seconds"]))

sizes = sorted(times)
serial = statistics.median(times[sizes[0]]) * sizes[0]
top = max(sizes[-1], serial / min(map(min, times.values())))


def x(threads):
    return round(60 + 400 * threads / sizes[-1], 1)


def y(speedup):
    return round(310 - 270 * speedup / top, 1)


print('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 500 360" font-family="sans-serif" font-size="13" text-anchor="middle">')
print('<rect width="500" height="360" fill="white"/><path d="M60 40V310H460" fill="none" stroke="black"/>')
print('<text x="260" y="22">Each run, the median, and the ideal (dashed)</text>')
print('<text x="260" y="350">Threads</text><text transform="translate(20 175) rotate(-90)">Speedup</text>')
print(f'<path d="M{x(0)} {y(0)}L{x(sizes[-1])} {y(sizes[-1])}" stroke="gray" stroke-dasharray="5"/>')
medians = " ".join(f"{x(size)},{y(serial / statistics.median(times[size]))}" for size in sizes)
print(f'<polyline points="{medians}" fill="none" stroke="steelblue" stroke-width="2"/>')
for size in sizes:
    print(f'<text x="{x(size)}" y="328">{size}</text><text x="45" y="{y(size) + 4}">{size}</text>')
    for seconds in times[size]:
        print(f'<circle cx="{x(size)}" cy="{y(serial / seconds)}" r="3" fill="steelblue" opacity="0.6"/>')
print("</svg>")
