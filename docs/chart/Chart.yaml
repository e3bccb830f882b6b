apiVersion: v2
name: dashboards
description: A small chart for the guide in charts.md
version: 1.0.0
