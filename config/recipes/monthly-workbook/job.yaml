# Totals a workbook that has a title, merged cells, months across the top and amounts typed as text.
source:
  file: config/recipes/monthly-workbook/sales.xlsx
  sheetName: "*"
  fillDown: [Region]
  skipFooter: 1
destination: {file: out/sales-by-city.xlsx, sheetName: Sales}

unpivot: {keep: [Region, Shop], nameField: month, valueField: sales}

mappings:
  - {source: Region, target: region}
  - source: Shop
    target: city
    transform: lookup
    params: {file: config/recipes/monthly-workbook/shops.csv, key: code, value: city}
  - {source: sales, target: sales, transform: parseAmount}

aggregate:
  by: [region, city]
  fields:
    - {source: sales, target: total, function: sum}
    - {source: sales, target: entries, function: count}

sort: [{field: total, descending: true}]
